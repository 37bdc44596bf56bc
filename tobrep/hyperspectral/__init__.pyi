from .baselines import MLP as MLP
from .baselines import LeNet as LeNet
from .recurrent import AEBiRNN as AEBiRNN
