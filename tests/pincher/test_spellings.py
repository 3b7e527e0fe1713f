"""A recogniser's other spellings of the same words fire at once, and other words do not."""

import pytest

from cns_bridge.pincher import MatchType, ReflexError, Reflexes
from cns_bridge.pincher.records import Case

SPELLINGS = [
    ("pump 2", "pump two"),
    ("pump 21", "pump twenty-one"),
    ("captain's lamp", "captains lamp"),
    ("kids' lamp", "kid\u2019s lamp"),
    ("Wi-Fi", "wifi"),
    ("wi fi router", "WiFi router"),
    ("T.V.", "tv"),
    ("2nd heater", "second heater"),
    ("bed & bath fan", "bed and bath fan"),
]
BOTH_WAYS = [*SPELLINGS, *(pair[::-1] for pair in SPELLINGS)]


@pytest.mark.parametrize(("listed", "said"), BOTH_WAYS)
def test_of_a_listed_value(listed, said):
    with Reflexes() as reflexes:
        reflexes.slot("device", listed, "pump 20", "pump")
        reflexes.teach("on", "turn on the {device}", action="on")
        for text in (f"turn on the {said}", f"please switch the {said} on"):
            found = reflexes.match(text)
            assert (found.slots, found.match) == ({"device": listed}, MatchType.EXACT)


@pytest.mark.parametrize(("taught", "said"), BOTH_WAYS)
def test_of_an_examples_own_words(taught, said):
    with Reflexes() as reflexes:
        reflexes.teach("reset", f"reset the {taught}", action="reset")
        reflexes.teach("label", f"label the {taught} as {{label:text}}", action="label")
        reflexes.teach("where", f"where is the {taught}", reply="aft")
        for text, reflex in {
            f"reset the {said}": "reset",
            f"could you reset the {said} please": "reset",
            f"label the {said} as spare": "label",
            f"where is the {said}": "where",
        }.items():
            found = reflexes.match(text)
            assert (found.reflex, found.match) == (reflex, MatchType.EXACT), text


@pytest.mark.parametrize(
    "said", ["pump 1 2", "pump one two", "pump twelve hundred", "pump 1.2", "pump twenty, one", "pump 012"]
)
def test_another_number_is_no_spelling(said):
    with Reflexes() as reflexes:
        reflexes.slot("device", "pump 12", "pump 21")
        reflexes.teach("on", "start {device}", action="on")
        assert reflexes.match(f"start {said}").reflex is None


def test_two_spellings_that_are_listed_as_two_things_stay_two():
    with Reflexes() as reflexes:
        reflexes.slot("device", "wi-fi=router", "wifi=adapter")
        reflexes.teach("on", "start {device}", action="on")
        assert reflexes.match("start wifi").slots == {"device": "adapter"}
        assert "two readings" in reflexes.match("start w i f i").reason


def furnished(language="en"):
    reflexes = Reflexes(language=language)
    reflexes.slot("area", "Galley", "kitchen=Galley", "deck 2", "7")
    reflexes.teach("heat", "heat to {t:number} degrees", action="heat")
    reflexes.teach("wait", "wait {length:duration}", action="wait")
    reflexes.teach("go", "go {area}", action="go")
    reflexes.teach("log", "log {note:text}", action="log")
    return reflexes


@pytest.mark.parametrize(
    ("language", "text", "value"),
    [
        ("en", "heat to 19 point 5 degrees", 19.5),
        ("en", "heat to nineteen point 25 degrees", 19.25),
        ("en", "heat to 19 point oh five degrees", 19.05),
        ("en", "heat to minus 2 and a half degrees", -2.5),
        ("en", "heat to 1 point 5 hundred degrees", 150),
        ("en", "heat to 19½°", 19.5),
        ("en", "heat to 19°C", 19),
        ("en", "heat to 19 ℃", 19),
        ("en", "heat to 19 degrees Celsius", 19),
        ("en", "heat to 70 degrees Fahrenheit", None),
        ("en", "heat to 19.5 point 5 degrees", None),
        ("en", "heat to neunzehn degrees", None),
        ("en", "wait 2 and a 1/2 hours", 9000),
        ("en", "wait 2 1/2 hours", 9000),
        ("en", "wait 1 point 5 minutes", 90),
        ("de", "heat to fünfunddreißig degrees", 35),
        ("de", "heat to minus drei Komma fünf degrees", -3.5),
        ("de", "heat to 19,5 degrees", 19.5),
        ("de", "heat to 1.500 degrees", None),
        ("de", "heat to nineteen degrees", 19),
        ("de", "wait zwei Stunden und zehn Minuten", 7800),
        ("de", "wait eine Minute", 60),
        ("de", "go deck zwei", "deck 2"),
        ("fr", "heat to quatre-vingt-dix-sept degrees", 97),
        ("fr", "heat to vingt et un degrees", 21),
        ("fr", "wait une heure", 3600),
        ("es", "heat to veintidós coma cinco degrees", 22.5),
        ("es", "wait treinta y cinco segundos", 35),
        ("it", "heat to ventitré degrees", 23),
        ("nl", "heat to tweeëntwintig degrees", 22),
        ("pt", "heat to vinte e três degrees", 23),
        ("da", "wait enogtyve minutter", 1260),
    ],
)
def test_of_an_amount(language, text, value):
    with furnished(language) as reflexes:
        found = reflexes.match(text)
        assert list(found.slots.values()) == ([] if value is None else [value])
        assert found.match is (MatchType.NOVEL if value is None else MatchType.EXACT)


def test_a_language_that_cannot_be_read_is_refused():
    with pytest.raises(ReflexError, match="'ru' is none of"):
        Reflexes(language="ru")


@pytest.mark.parametrize(
    ("text", "reflex", "right", "wrong"),
    [
        ("heat to 19 degrees", "heat", [19, 19.0, "19", "nineteen"], [20, "19 or so"]),
        ("wait 5 minutes", "wait", [300, "300", "5 minutes", "five min"], [5, "5 hours"]),
        ("go kitchen", "go", ["Galley", "galley", "kitchen"], ["deck 2", "attic"]),
        ("go seven", "go", [7, "7"], [8]),
        ("log 42", "log", [42, "42", "42."], ["forty two"]),
    ],
)
def test_an_expected_slot_is_read_as_its_kind_would_be(text, reflex, right, wrong):
    with furnished() as reflexes:
        (name,) = reflexes.match(text).slots
        for values, accuracy in ((right, 1), (wrong, 0)):
            cases = [Case(text, reflex, {name: value}) for value in values]
            assert reflexes.evaluate(cases).slot_accuracy == accuracy


def test_lists_whose_names_differ_in_case_are_one(tmp_path):
    with Reflexes(tmp_path / "store") as reflexes:
        reflexes.slot("area", "galley")
        reflexes.slot("Area", "hold", "deck")
        reflexes.teach("go", "go from {AREA} to {to:Area}", action="go")
        assert reflexes.unlist("AREA", "deck") == 1
    with Reflexes(tmp_path / "store") as reflexes:
        assert {entry.list for entry in reflexes.store.entries()} == {"area"}
        assert reflexes.match("go from hold to galley").slots == {"AREA": "hold", "to": "galley"}
        assert reflexes.forget("go", "go from {AREA} to {to:Area}") == 1
