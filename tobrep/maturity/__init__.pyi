from .features import leaf_features as leaf_features
from .features import measure_photo as measure_photo
from .model import RankClassifier as RankClassifier
