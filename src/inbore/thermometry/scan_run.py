"""The frames of one scan, or of one baseline of it, through a method."""

from dataclasses import replace

from inbore.errors import BackgroundModelError, InboreError, RegionError
from inbore.numerics.noise import Signal
from inbore.numerics.threads import WORTH_A_THREAD, parallel_map
from inbore.series import Series
from inbore.thermometry.auto import SingleFrame
from inbore.thermometry.frame_maps import Volume
from inbore.thermometry.options import Options
from inbore.thermometry.patch import Shift, Slab
from inbore.thermometry.referenceless import Referenceless
from inbore.thermometry.setup import Setup
from inbore.thermometry.subtraction import Subtraction
from inbore.thermometry.tuning import tuned

_Method = Subtraction | SingleFrame | Referenceless


class ScanRun:
    def __init__(self, first: Series, given: Options, earlier: ScanRun | None) -> None:
        """The maps lie on the `earlier` run's anatomy."""
        self.setup = setup = Setup.of(first, given)
        self.parameters = setup.parameters()
        options, origin = given.with_paper_defaults(), "default"
        if given.tune_target is not None:
            tuning, origin = tuned(first, given), "least error in the first frame's target"
            options = replace(options, order=tuning.order, epsilon=tuning.epsilon)
        for name in ("order", "epsilon"):
            if getattr(given, name) != (value := getattr(options, name)):
                self.parameters[name] = replace(self.parameters[name], value=value, origin=origin)
        befores = earlier._methods if earlier else [None] * len(setup.slab_slices)
        self._methods: list[_Method] = [self._method(options, before) for before in befores]

    @property
    def doubts(self) -> set[str]:
        return {
            doubt
            for each in self._methods
            if isinstance(each, Subtraction)
            for doubt in each.doubts
        }

    def update(self, frame: Series) -> tuple[Signal, Volume]:
        signal, slabs = self.setup.slabs(frame)
        # Most of auto's work is on coarse cells, whatever the matrix.
        least = WORTH_A_THREAD * (10 if self.setup.options.corrects else 1)
        work = list(zip(self._methods, slabs, strict=True))
        answers = parallel_map(_answer, work, slabs[0].images.size > least)
        return signal, Volume.of(answers, self.setup)

    def _method(self, options: Options, before: _Method | None) -> _Method:
        if options.unheated_frames:
            return Subtraction(
                self.setup, before.anatomy if isinstance(before, Subtraction) else None
            )
        if options.method == "auto":
            return SingleFrame(options, self.setup.radians_per_degree)
        return Referenceless(options)


def _answer(work: tuple[_Method, Slab]) -> Shift | InboreError:
    method, slab = work
    try:
        return method.update(slab)
    except (RegionError, BackgroundModelError) as problem:
        return type(problem)(*problem.args)  # A traceback would keep the frame's arrays alive.
