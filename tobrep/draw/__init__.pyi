from .style import subplots as subplots
