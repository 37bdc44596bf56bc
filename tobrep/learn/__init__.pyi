from .network import BPRegressor as BPRegressor
from .domain import Domain as Domain
from .ensemble import AverageClassifier as AverageClassifier
from .ensemble import AverageRegressor as AverageRegressor
from .kernel import KernelClassifier as KernelClassifier
from .kernel import KernelRegressor as KernelRegressor
from .ridge import RidgeClassifier as RidgeClassifier
from .ridge import RidgeRegressor as RidgeRegressor
