from .genetic import GABPRegressor as GABPRegressor
from .genetic import genetic_search as genetic_search
from .shapes import roundness as roundness
from .shares import photo_shares as photo_shares
from .strips import find_strips as find_strips
from .strips import measure_board as measure_board
from .surface import QuadraticSurface as QuadraticSurface
