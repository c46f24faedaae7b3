"""The public names. `__init__.py` imports each from where this says, on first use."""

from . import datasets as datasets
from . import plots as plots
from . import study as study
from .api.dominance import fit as fit
from .api.dominance import score as score
from .api.location import fit_location as fit_location
from .api.normal_mixture import fit_normal_mixture as fit_normal_mixture
from .api.shrinkage import shrink as shrink
from .base.errors import ContradictedError as ContradictedError
from .base.errors import InputError as InputError
from .datasets import simulate as simulate
from .models.density.estimate import kde as kde
from .models.location.hodges_lehmann import hodges_lehmann as hodges_lehmann
from .models.location.objective import location_objective as location_objective
from .results.bootstrap import Bootstrap as Bootstrap
from .results.comparison import Comparison as Comparison
from .results.comparison import compare as compare
from .results.fit import Fit as Fit
from .results.groups import GroupBootstraps as GroupBootstraps
from .results.groups import GroupFits as GroupFits
from .results.location import LocationFit as LocationFit
from .results.normal_mixture import NormalMixtureFit as NormalMixtureFit
from .results.saving.files import load as load
from .results.shrinkage import ShrinkageFit as ShrinkageFit
from .results.shrinkage_groups import ShrinkageFits as ShrinkageFits
from .results.tilt import TiltFit as TiltFit
from .scoring.scores import Scores as Scores
from .scoring.shrinkage import ShrunkenEffects as ShrunkenEffects

__version__: str
