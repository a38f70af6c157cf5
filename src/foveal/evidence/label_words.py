"""How the report and the methods text speak of each kind of label."""

from dataclasses import dataclass

from foveal.tasks import Classes, Multilabel, Ordinal, Regression, Task


@dataclass(frozen=True)
class Words:
    #: The heading of a column of `Task.label_groups`.
    group: str
    #: What the maps explain, for the values "predicted" and "label" of `heatmaps.target`.
    predicted: str
    label: str
    #: The other target, for which the sanity test draws a map again.
    other: str
    loss: str = ""
    #: The unit of `Task.log_odds`, and the name of what `Task.probabilities` gives.
    unit: str = "log-odds"
    answer: str = "probability"
    #: The accuracy that training watches.
    hits: str = "Accuracy"
    #: What the case explorer calls a mistake, and its confidence.
    mistake: str = "A mistake is a prediction that differs from the label."
    confidence: str = "Confidence is the model's probability for its prediction."


_WORDS = {
    Classes.kind: Words(
        "Class",
        predicted="the predicted class",
        label="the true class",
        other="another class",
    ),
    Ordinal.kind: Words(
        "Grade",
        predicted="the predicted grade or worse",
        label="the true grade or worse",
        other="the farthest other cut",
        loss="the mean cross-entropy of all cuts",
        confidence="Confidence is the probability of the model's least sure answer to "
        "'this grade or worse?'.",
    ),
    Multilabel.kind: Words(
        "Rarest finding",
        predicted="the likeliest finding",
        label="the likeliest of the true findings",
        other="the likeliest other finding",
        loss="the cross-entropy of each finding's sigmoid",
        mistake="A mistake is an image with at least one finding missed or wrongly reported.",
        confidence="Confidence is the probability of the model's least sure answer on a finding.",
    ),
    Regression.kind: Words(
        "Range",
        predicted="a higher value",
        label="a higher value",
        other="the opposite direction",
        loss="the Huber loss on the standardized value",
        unit="standard deviations",
        answer="standardized value",
        hits="Share within half a standard deviation",
        mistake="A mistake is an error of more than half a standard deviation of the labels.",
        confidence="",
    ),
}


def words_for(task: Task) -> Words:
    return _WORDS[task.kind]
