import subprocess
import sys

from as_a_user import activated

WATCHED = """
import sys
from gctutor.course.precompile import end_with_parent
end_with_parent()
import scipy.linalg
assert sys.stdin.read() == ""
"""


def test_watching_the_parent_leaves_the_standard_input_free():
    with subprocess.Popen([sys.executable, "-c", WATCHED], stdin=subprocess.PIPE, env=activated()) as child:
        assert child.wait(120) == 0
