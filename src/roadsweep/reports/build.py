"""A report on any runs and sweeps, finished or still going."""

from dataclasses import dataclass, replace
from pathlib import Path

from roadsweep.reports.brief import brief_verdict, next_commands
from roadsweep.reports.candidates import Candidate, distinct
from roadsweep.reports.comparisons import against, candidate_named, comparisons_of
from roadsweep.reports.curves import curve_blocks
from roadsweep.reports.groups import ComparisonGroup, groups_of, title_of
from roadsweep.reports.leaderboard import (
    ablation_table,
    leaderboard_blocks,
    metrics_blocks,
    pareto_blocks,
    unfinished_blocks,
)
from roadsweep.reports.outside import outside_findings
from roadsweep.reports.overview import overview
from roadsweep.reports.page import Block, Command, Heading, Note, Page, Section, write_page
from roadsweep.reports.run_warnings import warning_blocks, warning_lines
from roadsweep.reports.search import search_blocks
from roadsweep.reports.sources import read_outside_methods, read_sources
from roadsweep.reports.tables import Table, counted
from roadsweep.reports.verdict import ablation_verdict, progress, verdict_of


@dataclass(frozen=True)
class Report(Page):
    """A written report: the page's `path`, its `tables` and `pictures`, and its `verdict`."""

    verdict: list[str]  # paragraphs, commands and caveats, as on the page
    brief: list[str]  # the verdict in a few lines and the runs' warnings, for the console
    commands: list[str]  # what would firm the verdict up, each after a few words on why


def build_report(folders: list[Path], out: Path, baseline: str | None = None) -> Report:
    """Write out/report.html, with out/report/tables and out/report/figures. `baseline` names a candidate."""
    sources = read_sources(folders)
    candidates = distinct(candidate for source in sources for candidate in source.candidates)
    groups = groups_of(sources)
    references = [None] * len(groups) if baseline is None else candidate_named(baseline, groups)

    verdict: list[Block] = []
    brief: list[str] = []
    warnings: list[str] = []
    commands: list[str] = []
    sections = []
    if len(groups) > 1:
        brief.append(
            f"These runs fall into {len(groups)} groups, which differ in data, scoring or objective. "
            "Scores do not compare between groups, so each has its own verdict."
        )
        verdict += brief
    for number, (group, reference) in enumerate(zip(groups, references, strict=True), 1):
        title = title_of(group, groups)
        if len(groups) > 1:
            title = f"Group {number}: {title}"
            verdict.append(Heading(title))
            brief += ["", f"{title}."]
        comparisons = comparisons_of(group) if group.ranking else []
        verdict += verdict_of(group, comparisons)
        brief += brief_verdict(group, comparisons)
        warnings += [f"Group {number}: {line}" if len(groups) > 1 else line for line in warning_lines(group)]
        commands += next_commands(group, comparisons)
        blocks = leaderboard_blocks(group, comparisons)
        if reference and (ablations := against(group, reference)):
            verdict += ablation_verdict(group, ablations)
            brief += ablation_verdict(group, ablations)
            blocks.append(ablation_table(group, reference, ablations))
        sections.append(Section(title, _with_labels(group, blocks + _details(group) + warning_blocks(group))))
    closing: list[Block] = [Note(note) for source in sources for note in source.notes] if groups else []
    closing += _shortfall(candidates, any_scored=bool(groups)) if sources else []
    methods = read_outside_methods(folders)
    outside = outside_findings(methods, groups)
    closing += outside.verdict
    sections += outside.sections
    verdict += closing
    brief += _words(closing) + (["", *warnings] if warnings else [])
    sections += [Section(f"Search: {source.name}", search_blocks(source, groups)) for source in sources]
    sections.append(Section("Trials that are not complete", unfinished_blocks(candidates)))

    title = ", ".join(dict.fromkeys(folder.resolve().name for folder in folders))
    runs = sum(len(candidate.runs) for candidate in candidates)
    configs = distinct(candidate for source in sources for candidate in source.compared())
    subtitle = f"{counted(len(configs), 'candidate')} in {counted(runs, 'run')}: {progress(configs)}"
    if methods:
        subtitle = (
            f"{subtitle}; {counted(len(methods), 'other method')}" if sources else counted(len(methods), "method")
        )
    sections.insert(0, Section("Verdict", verdict))
    page = write_page(out / "report.html", title, subtitle, sections, [overview(source) for source in sources])
    return Report(page.path, page.tables, page.pictures, _words(verdict), brief, list(dict.fromkeys(commands)))


def _words(blocks: list[Block]) -> list[str]:
    return [block.text if isinstance(block, Note | Command | Heading) else str(block) for block in blocks]


def _with_labels(group: ComparisonGroup, blocks: list[Block]) -> list[Block]:
    """Give each table the words for the task's metrics."""
    labels = {metric.name: metric.label for metric in group.task.metrics} if group.task else {}
    return [replace(block, labels=labels) if isinstance(block, Table) else block for block in blocks]


def _details(group: ComparisonGroup) -> list[Block]:
    """What follows the leaderboard. A task with no tables of its own gets a plain one of its metrics."""
    own = group.task.report_blocks(group) if group.task else []
    has_tables = any(isinstance(block, Table) for block in own)
    return [*curve_blocks(group), *pareto_blocks(group), *metrics_blocks(group, only_logged=has_tables), *own]


def _shortfall(candidates: list[Candidate], any_scored: bool) -> list[Block]:
    if not any_scored:
        return [f"There is no winner: no trial is complete ({progress(candidates)})."]
    if to_come := [each for each in candidates if each.trial_result.status == "interrupted"]:
        return [Note(f"The work is not finished ({progress(to_come)}), so the verdict may change.")]
    return []
