"""Findings in, files for people out."""

from playtell.report.folder import write_evaluation, write_findings
from playtell.report.markup import asset, render_case, render_pictures

__all__ = ["asset", "render_case", "render_pictures", "write_evaluation", "write_findings"]
