from .comparison import diff as diff
from .report import Report as Report
from .runner import reproduce as reproduce
