import pytest

from tobrep.replication.goal import floor_words, goal_words


@pytest.mark.parametrize(
    ("f6", "svm", "fit", "goal", "floor"),
    [(20, 10, 10, "meets", "meets"), (20, 12, 11, "misses", "meets"), (20, 9, 10, "meets", "misses")],
)
def test_a_missed_goal_or_floor_is_said_plainly(f6, svm, fit, goal, floor):
    errors = {"F6": f6, "tuned RBF SVM": svm, "tobrep fit": fit}
    assert f"{goal} our goal" in goal_words(errors, "F6")
    assert f"{floor} our floor" in floor_words(errors, "tuned RBF SVM")
