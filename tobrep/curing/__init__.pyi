from .elm import WaveletELM as WaveletELM
from .features import preprocess as preprocess
from .features import region_features as region_features
from .forward import ForwardStages as ForwardStages
from .interface import PAPER as PAPER
from .kernel_elm import KernelELM as KernelELM
from .region import grow_region as grow_region
