"""Findings in, files for people out."""

from playtell.report.folder import check_evaluation_folder, check_scan_folder, write_evaluation, write_findings

__all__ = ["check_evaluation_folder", "check_scan_folder", "write_evaluation", "write_findings"]
