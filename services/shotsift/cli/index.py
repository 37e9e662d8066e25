"""shotsift index"""

from argparse import Namespace

from shotsift.app.pipeline import Pipeline
from shotsift.app.stages import make_scorer
from shotsift.cli.batch import gather
from shotsift.cli.reporter import Reporter
from shotsift.config.groups import PipelineSettings
from shotsift.core.cores import CoreBudget
from shotsift.runtime.lifecycle import Lifecycle


def run(arguments: Namespace, settings: PipelineSettings) -> int:
    with Reporter() as reporter:
        make_pipeline(settings, reporter).run(
            *gather(arguments, settings, reporter.warn, reporter.fail)
        )
    return 1 if reporter.failures else 0


def make_pipeline(
    settings: PipelineSettings, reporter: Reporter, lifecycle: Lifecycle | None = None
) -> Pipeline:
    cores = CoreBudget(settings.threads)
    return Pipeline(settings, make_scorer(settings, cores), cores, reporter, lifecycle)
