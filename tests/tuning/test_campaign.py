"""The short forms of the fault campaign and the soak."""

import pytest
from support import shared

from controller.rig import Rig
from controller.service.notices import Notices
from controller.service.watch import Watch
from tuning.data.recordings import all_runs, load_recordings
from tuning.sim.arm import Sensors
from tuning.sim.babble import babble
from tuning.sim.catalogue import ARMS, named_arm
from tuning.virtual.campaign import CONTROL, KINDS, run_campaign
from tuning.virtual.soak import soak

RIG = Rig()


def test_each_fault_is_survived_and_named(bundle):
    for verdict in run_campaign(bundle.read_bytes(), range(2 * len(KINDS))):
        assert verdict.peak_kpa < 118 and not verdict.has_restarted and not verdict.damage, verdict
        assert (verdict.named_after_s is None) == (verdict.kind == CONTROL), verdict


def test_half_an_hour_of_work_leaves_nothing_behind(bundle):
    _, *samples = soak(bundle.read_bytes(), 0.5, 3)
    first, last = samples
    assert last.jobs >= 9 and not last.failures and not last.notices and last.peak_kpa < 118
    assert last.files <= first.files and last.objects - first.objects < 200


@pytest.mark.parametrize("source", ["real", *ARMS])
def test_sound_plumbing_raises_no_notice(source):
    if source == "real":
        runs = all_runs(load_recordings([shared("real/recordings")], RIG))
    else:
        arm = named_arm(source, RIG)
        arm.sensors = Sensors()  # the board takes glitches out
        runs = babble(arm, 1500, 0)
    notices = Notices(lambda: 0)
    for run in runs:
        watch = Watch(RIG, notices)
        for observation, valves in zip(run.observations, run.valves, strict=True):
            watch.plumbing(observation[:4], valves)
    assert not notices.recent()
