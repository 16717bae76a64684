"""A report on any runs and sweeps, finished or still going."""

from dataclasses import dataclass
from pathlib import Path

from roadsweep.reports.candidates import Candidate, distinct
from roadsweep.reports.contests import contests_of, title_of
from roadsweep.reports.margins import margins_of
from roadsweep.reports.page import Block, Command, Note, Page, Section, write_page
from roadsweep.reports.search import search_blocks
from roadsweep.reports.sources import read_sources
from roadsweep.reports.standings import standings_blocks, unfinished_blocks
from roadsweep.reports.tables import counted
from roadsweep.reports.verdict import progress, verdict_of


@dataclass(frozen=True)
class Report(Page):
    verdict: list[str]  # paragraphs, commands and caveats, as on the page


def build_report(folders: list[Path], out: Path) -> Report:
    """Write out/report.html, with out/report/tables and out/report/figures."""
    sources = read_sources(folders)
    candidates = distinct(candidate for source in sources for candidate in source.candidates)
    contests = contests_of(sources)

    verdict: list[Block] = []
    sections = []
    if len(contests) > 1:
        verdict.append(
            f"These runs fall into {len(contests)} groups, which differ in data, scoring or objective. "
            "Scores do not compare between groups, so each has its own verdict."
        )
    for number, contest in enumerate(contests, 1):
        title = title_of(contest, contests)
        if len(contests) > 1:
            title = f"Group {number}: {title}"
            verdict.append(f"{title}.")
        margins = margins_of(contest) if contest.ranking else []
        verdict += verdict_of(contest, margins)
        blocks = standings_blocks(contest, margins) + (contest.task.report_blocks(contest) if contest.task else [])
        sections.append(Section(title, blocks))
    verdict += _shortfall(candidates, any_scored=bool(contests))
    sections += [Section(f"Search: {source.name}", search_blocks(source)) for source in sources]
    sections.append(Section("Trials that are not complete", unfinished_blocks(candidates)))

    title = ", ".join(dict.fromkeys(folder.resolve().name for folder in folders))
    runs = sum(len(candidate.runs) for candidate in candidates)
    subtitle = f"{counted(len(candidates), 'candidate')} in {counted(runs, 'run')}: {progress(candidates)}"
    page = write_page(out / "report.html", title, subtitle, [Section("Verdict", verdict), *sections])
    words = [block.text if isinstance(block, Note | Command) else str(block) for block in verdict]
    return Report(page.path, page.tables, page.pictures, words)


def _shortfall(candidates: list[Candidate], any_scored: bool) -> list[Block]:
    if not any_scored:
        return [f"There is no winner: no trial is complete ({progress(candidates)})."]
    if to_come := [each for each in candidates if each.standing.status == "interrupted"]:
        return [Note(f"The work is not finished ({progress(to_come)}), so the verdict may change.")]
    return []
