from .plots import subplots as subplots
