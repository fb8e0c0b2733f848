OutputBroken:
  fires: >-
    The model gives one output for every row, or its mean output or flag rate is far outside every hour seen so far
    (every day, where an hour has under 200 predictions). Needs no labels, and two days of history for the ranges.
  margin: 3, the factor beyond the range seen; doubled in the first week
  steps:
    - Check for a deploy at the alert's start, and roll it back.
    - "Check the model's inputs: a feature that is now missing, constant or in another unit."
    - If the change is meant, accept it with `scorewatch reference learn`.
WorseThanChance:
  fires: ROC-AUC is surely below 0.5; for a multiclass model or one without scores, MCC below 0. Needs no reference.
  margin: 0, how far below chance
  steps:
    - Check whether the positive class, or the order of classes, was swapped in the model or in the labels.
    - Check that ids join the right outcome, with `scorewatch check --sample`.
R2BelowZero:
  fires: R² is surely below 0, so the window's own mean would do better than the model. Needs no reference.
  margin: 0, how far below, as log(1 − R²)
  steps:
    - "Look for a broken pipeline: another unit, a shifted column, a stale feature."
    - Look at the segments for a population that the model was not trained on.
    - If it began with a version, roll that back.
QualityFell:
  fires: >-
    The lead metric is worse than the reference, both materially and surely, for the whole model, one version or one
    segment value. PR-AUC must also have fallen at the reference's prevalence, and MAE must be joined by WAPE.
  margin: the monitor's `material`, 0.1; twice that while the reference is learned, and five times for a loss
  steps:
    - If the onset is sudden and matches a version change, roll back. The alert then ends by itself.
    - If one segment carries it, check that segment's inputs and labels.
    - If the onset is gradual, it can wait for the morning. Run `scorewatch report` and plan a retrain.
    - If the new level is acceptable, make it the reference with `scorewatch reference set`.
MetricWorsened:
  fires: A headline metric is materially and surely worse, or the lead metric is on only one of its two tests.
  margin: the monitor's `material`, 0.1
  steps:
    - If precision and recall moved apart, the scores have shifted. See the threshold sweep on the monitor's page.
    - If PR-AUC fell with prevalence, the model may be as good as before.
CalibrationDrifted:
  fires: The ratio of predicted to observed positives, or the calibration error, is materially and surely worse.
  margin: the monitor's `material`, 0.1
  steps:
    - If anything uses the scores as probabilities, apply the calibration map from the monitor's page.
    - Check whether prevalence or the sampling of training data changed.
PrevalenceShifted:
  fires: The share of positives is surely higher or lower than in the reference.
  margin: 0.25, the relative change
  steps:
    - With a default label, a fall can mean that outcomes are being lost. Check the label feed first.
    - Otherwise the world has changed. Expect precision and calibration to move with it.
OutputDrifted:
  fires: The last day's outputs are distributed otherwise than in the monitor's first weeks. Needs no labels.
  margin: 0.2, the population stability index beyond chance
  steps:
    - Look for a new version, a new kind of traffic or a changed feature.
    - Drift is not yet harm. If quality holds once labels arrive, accept it with `scorewatch reference learn`.
EstimatedQualityFell:
  fires: >-
    PR-AUC as estimated from the last week's scores alone is below the same estimate for the reference. It sees a
    change in who is scored, not in what the scores mean.
  margin: the monitor's `material`, 0.1
  steps:
    - Treat it as early notice, and watch the settled PR-AUC as labels arrive.
PredictionsSilent:
  fires: No prediction has come for much longer than the stream's usual longest pause, and for at least 15 minutes.
  margin: 3, times the usual longest pause
  steps:
    - Check that the model server is up and still logging to this topic or path.
OutcomesSilent:
  fires: As PredictionsSilent, for outcomes. In the first two days the limit is at least 26 hours.
  margin: 3, times the usual longest pause
  steps:
    - Check the job that produces labels. Nothing settles meanwhile, so quality alerts are blind.
    - Mend it within 14 days past the horizon and lateness. After that, the oldest ids expire unlabelled.
SettlingHeldUp:
  fires: One stream's clock is far behind the other's, or a stream has been unreadable for ten minutes.
  margin: 3, as for the silence rules; the lag must be twice their limit, and 39 hours
  steps:
    - The alert names the stream. Check its producer, the broker and the schema registry.
    - Look for one partition whose producer is far behind.
LabelCoverageFell:
  fires: The share of settled predictions with an outcome has surely fallen. Not used with a default label.
  margin: 0.2, the relative fall
  steps:
    - Check whether one source of labels has stopped. Metrics on the rest may be biased.
    - If labels have only become slower, set `settle`.
OutcomesUnmatched:
  fires: Far more of the last day's outcomes than usual match no prediction, or nearly none match at all.
  margin: 0.2, the rise in the unmatched share
  steps:
    - Run `scorewatch check --sample`, which compares the ids of both streams.
    - Check whether some predictions are no longer logged, or labels now come after the horizon.
RejectsRising:
  fires: Of a stream's last 2,000 or so records, at least ten and three times the usual share were rejected.
  margin: 0.01, the least share
  steps:
    - Run `scorewatch rejects` on the agent's machine for positions and reasons.
    - Mend the producer, or map the new shape under `fields` and reload.
RecordsLost:
  fires: Retention deleted records before they were read, or a topic was replaced. Lasts a day.
  steps:
    - The period is marked incomplete, and feeds no reference, alert or verdict.
    - Keep records for longer than the agent may be down.
ConflictingRepeats:
  fires: A prediction came again with the same id and version but other values. The first stands. Lasts a day.
  steps:
    - If each is meant, as with forecasts at several lead times, name what tells them apart in `distinct_by`.
    - If two models share the stream, log a `version` or select one with `where`.
TooManyValues:
  fires: A segment has more values than `max_segment_values`, or there are over 200 versions. New ones are pooled.
  steps:
    - Raise the limit, or segment by something coarser, such as bands or a mapped value.
