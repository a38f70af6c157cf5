import pytest

from foveal.evidence.rounds import rounds


@pytest.mark.parametrize(
    ("count", "ends"),
    [(5, [5]), (29, [29]), (30, [24, 30]), (100, [24, 48, 100]), (200, [24, 48, 96, 200])],
)
def test_rounds_double_and_the_last_takes_the_rest(count, ends):
    assert [part.stop for part in rounds(count)] == ends


def test_every_patient_is_in_one_round():
    for count in range(300):
        patients = list(range(count))
        assert [one for part in rounds(count) for one in patients[part]] == patients
