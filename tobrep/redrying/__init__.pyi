from .model import pca_bp as pca_bp
from .simulate import simulate_log as simulate_log
from .simulate import write_log as write_log
