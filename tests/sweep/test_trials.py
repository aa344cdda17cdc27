import math

from lspray.sweep.search.trials import Fold, Leaders, Trial


def trial(number, losses, state="complete"):
    return Trial(0, number, {}, None, [Fold(loss, 1.0, True, 1, None) for loss in losses], state)


def test_nothing_is_pruned_until_three_trials_are_complete():
    leaders = Leaders()
    for told in trial(0, [0.1, 0.5]), trial(1, [0.4, 0.0]), trial(2, [0.0], "pruned"):
        leaders.tell(told)
    assert leaders.bars(2) == [math.inf, math.inf]
    leaders.tell(trial(3, [0.2, 0.2]))
    assert leaders.bars(2) == [0.4, 0.3]
    assert [leader.number for leader in leaders.trials] == [1, 3, 0]


def test_the_leaders_grow_to_a_tenth_of_the_trials():
    leaders = Leaders()
    for number in range(30):
        leaders.tell(trial(number, [(30 - number) / 100] * 2))
    assert leaders.bars(2) == [0.03, 0.03]
    for number in range(30, 50):
        leaders.tell(trial(number, [0.9], "pruned"))
    assert leaders.bars(2) == [0.05, 0.05]
