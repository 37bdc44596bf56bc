from .features import leaf_features as leaf_features
from .features import measure_photo as measure_photo
from .model import RankClassifier as RankClassifier
from .simulate import field_trial as field_trial
from .simulate import write_trial as write_trial
