"""Pictures and findings built by hand."""

import math

from playtell import pictures

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>[/b]\x1b[2J\u202eevil"


def track(start=0.0):
    times = [start + step / 4 for step in range(80)]
    points = [(10.0 * step + 400 * (step >= 40), 90 * math.sin(step / 6)) for step in range(80)]
    speeds = [math.nan] + [4 * math.dist(a, b) for a, b in zip(points, points[1:], strict=False)]
    stretch = (times[39], times[40])
    return pictures.Track(
        title="Route", times=times, points=points, speeds=speeds, usual_speeds=(10, 80), stretch=stretch
    )


def every_picture(text="text"):
    words = {"title": text, "caption": text}
    wave = [(float(step), 20 * math.sin(step / 9)) for step in range(100)]
    return [
        pictures.Quotes(**words, quotes=[pictures.Quote(text, text, when=text, times=3)]),
        pictures.Bars(**words, labels=[text, "b"], own=[0.9, 0.1], other=[0.4, 0.6], other_name=text, axis=text),
        pictures.Paths(**words, own=[[(0, 0), (100, 20)]], other=[wave]),
        pictures.Card(**words, header=[text, text], rows=[[text, text]]),
        pictures.Network(**words, nodes=[text, *"bcde"], edges=[(0, 1, 1.0), (0, 2, 0.5), (3, 4, 0.1)], focus=[0]),
        pictures.Timeline(**words, labels=[text, "2", "3"], values=[0.1, 0.2, 3.0], marked=[2], axis=text),
        track(),
        pictures.Scatter(**words, groups={text: wave, "few": [(5, 5)]}, axes=(text, text)),
        pictures.Dendrogram(**words, leaves=[text, "b", "c"], merges=[(0, 2, 0.5), (1, 3, 2.0)]),
    ]
