from .batch import find_files as find_files
from .batch import measure_files as measure_files
from .public import public_file as public_file
from .public import public_files as public_files
from .tables import read_table as read_table
from .tables import write_table as write_table
from .cubes import open_cube as open_cube
from .cubes import write_cube as write_cube
