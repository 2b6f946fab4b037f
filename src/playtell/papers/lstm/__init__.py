"""Irvan et al., "Anomaly Detection in eSport Games Through Periodical In-Game Movement Analysis with Deep Recurrent
Neural Network" (2024)."""

from playtell.papers.lstm.stream import LiveScorer

__all__ = ["LiveScorer"]
