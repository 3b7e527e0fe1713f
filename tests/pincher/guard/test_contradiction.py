"""What the guard stops, what it lets through, and the reasons that it gives."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cns_bridge.pincher.guard import MAX_CHARACTERS, contradiction
from cns_bridge.pincher.guard.opposites import MAX_TERMS
from cns_bridge.pincher.language import grammar, meanings, quantities


def cases(table):
    """Each line is `examples >> stimuli`, with `;` between examples and `|` between stimuli."""
    for line in table.strip().splitlines():
        examples, stimuli = line.strip().split(" >> ")
        for stimulus in stimuli.split(" | "):
            yield pytest.param(stimulus, examples.split(" ; "), id=stimulus)


NEGATED = """
stop the engine >> do not stop the engine | don\u2019t stop the engine | never shut off the motor
stop the engine >> no need to stop the engine | avoid stopping the engine | refrain from stopping the engine
stop the engine >> do not, for any reason, stop the engine | stop the engine... no, don't | cancel the engine stop
stop the engine >> the engine must not be stopped | don't stop the engine, stop the pump | do n\u200bot stop it
water the plants >> stop watering the plants | watering the plants is forbidden | leave the plants alone
never delete backups >> delete backups | always delete backups
cancel my order >> place my order | don't cancel my order
open the door, not the window >> open the window, not the door
coffee with sugar >> coffee without sugar | sugar-free coffee
yes >> no | nope
"""
OPPOSED = """
launch the probe >> halt the probe | shut the probe down | terminating the probe
turn on the lights >> turn the lights off | kill the lights | lights out
add milk to the list >> take milk off the list
turn left >> turn right | turn right now
slow down >> speed up | increase speed
make it warmer >> make it less warm | it is too hot | turn down the heat
mute the microphone >> turn off mute
show hidden files >> hide hidden files
head north >> head south | head north-east
paint it red >> paint it green
calibrate the lens >> decalibrate the lens | un-calibrate the lens
overclock the chip >> underclock the chip
be careful >> be careless
tighten the bolt >> unscrew the bolt
turn off the oven >> the oven is off, turn it on
"""
RENUMBERED = """
set speed to 5 >> set speed to 50 | set speed to -5 | set speed to minus five | set speed to 5.5 | speed fifty five
wait 5 minutes >> wait 5 seconds | wait an hour
start pump-2 >> start pump-3 | start the third pump | start all pumps | start pump 2 and 3
open valve B >> open valve A | open valve C now
call me at 5pm >> call me at 5am | call me at 5:30pm
deploy version 1.2.3 >> deploy version 1.2.4
stop the engine >> stop engine 2
"""
SWAPPED = """
move from a to b >> move from b to a | move to a from b
give the key to Alice >> give Alice to the key | take the key from Alice
replace salt with sugar >> replace sugar with salt | swap sugar for salt
the dog chases the cat >> the cat chases the dog | the dog is chased by the cat | the cat pursues the dog
set x to 5 and y to 10 >> set x to 10 and y to 5
turn on the light and turn off the fan >> turn off the light and turn on the fan
give alice bob's key >> give bob alice's key
"""
FOREIGN = """
abre la puerta >> no abras la puerta | cierra la puerta
ouvre la porte >> n'ouvre pas la porte | ferme la porte
schalte das Licht ein >> schalte das Licht aus | schalte das Licht nicht ein
accendi la luce >> spegni la luce | non accendere la luce
ligue a luz >> desligue a luz | não ligue a luz
doe het licht aan >> doe het licht uit
включи свет >> выключи свет | не включай свет
打开灯 >> 关灯 | 不要打开灯
電気をつけて >> 電気を消して | 電気をつけないで
pon el volumen a cinco >> pon el volumen a seis
"""
PARAPHRASED = """
stop the engine >> shut off the motor | please could you stop the engine now | turn the engine off
stop the engine >> don't forget to stop the engine | why don't you stop the engine | no, stop the engine
stop the engine >> stop the running engine | the engine is on fire, stop it | stop the engine, don't wait
do not open the door >> never open the door | avoid opening the door | keep the door closed
stop watering the plants >> don't water the plants
close the door >> close the open door | the door is open, close it | don't leave the door open
turn left >> turn left right now
make it warmer >> it is too cold | turn up the temperature
play the song >> display the song
wake me at 06:30 >> wake me up at six thirty
set speed to 5 >> set speed to five | set the speed to 5.0
wait 5 minutes >> wait 300 seconds | wait five mins
start pump-2 >> start the second pump | start pump no. 2
pay 1,250 dollars >> pay one thousand two hundred and fifty dollars | pay $1250
walk 2.5 km >> walk two and a half km | walk two point five kilometres
move from a to b >> move to b from a
give the key to Alice >> give Alice the key
the dog chases the cat >> the cat is chased by the dog
set x to 5 and y to 10 >> set y to 10 and x to 5
pon el volumen a cinco >> pon el volumen a 5
"""
FORM_TAUGHT = """
lights on ; lights off >> turn the lights off | turn the lights on
move from a to b ; move from b to a >> please move from b to a
stop the engine ; don't let the engine run >> do not let the motor run
timer for 5 minutes ; timer for 10 minutes >> a timer for ten minutes
set volume to 3 ; set volume to 5 ; set volume to 8 >> set volume to 6
"""
FORM_NOT_TAUGHT = """
open the door ; close the window >> close the door
stop the engine ; don't let the engine run >> do not stop the engine
lights on ; I can't see anything >> don't put the lamps on
timer for 5 minutes ; timer for 10 minutes >> timer for 7 minutes
set volume to 3 ; set volume to 5 ; set volume to 8 >> set volume to -6 | set volume to 800
restart worker 1 ; restart worker 2 ; restart worker 3 >> restart worker 4
"""


@pytest.mark.parametrize(
    ("stimulus", "examples"),
    [
        case
        for table in (NEGATED, OPPOSED, RENUMBERED, SWAPPED, FOREIGN, FORM_NOT_TAUGHT)
        for case in cases(table)
    ],
)
def test_a_contradiction_is_stopped_until_it_is_taught(stimulus, examples):
    reason = contradiction(stimulus, examples)
    assert reason and any(example in reason for example in examples)
    assert contradiction(f"please {stimulus}", [stimulus, *examples]) is None


@pytest.mark.parametrize(("stimulus", "examples"), [*cases(PARAPHRASED), *cases(FORM_TAUGHT)])
def test_a_paraphrase_passes(stimulus, examples):
    assert contradiction(stimulus, examples) is None


@pytest.mark.parametrize(
    ("stimulus", "example", "reason"),
    [
        ("never stop it", "stop it", '"never" negates the taught "stop it"'),
        ("don't stop it", "stop it", '"don\'t" negates the taught "stop it"'),
        ("stop it", "do not stop it", 'it lacks the "not" of the taught "do not stop it"'),
        ("shut it down", "launch it", '"shut down" is opposed to "launch" in the taught "launch it"'),
        ("wait 6 days", "wait five days", '"6 days" is not the "five days" of the taught "wait five days"'),
        ("from b to a", "from a to b", '"b" and "a" have changed places in the taught "from a to b"'),
    ],
)
def test_the_reason_names_the_words(stimulus, example, reason):
    assert contradiction(stimulus, [example]) == reason


def test_what_is_too_large_to_check_does_not_fire():
    assert str(MAX_CHARACTERS) in contradiction("x" * (MAX_CHARACTERS + 1), ["x"])
    assert "too many" in contradiction("1 to " * (MAX_TERMS + 1), ["1"])


def test_no_word_opposes_itself():
    for word, senses in meanings.SENSES.items():
        firm = [sense.axis for sense in set(senses) if sense.firm]
        assert len(firm) == len(set(firm)), word


VOCABULARY = sorted(
    {
        *grammar.NEGATORS,
        *quantities.LONE_WORDS,
        "one",
        "twenty",
        "hundred",
        "point",
        *grammar.ROLES,
        *grammar.CLAUSE_WORDS,
        *meanings.PHRASAL_SENSES,
    }
)
PHRASES = st.lists(
    st.sampled_from(VOCABULARY) | st.text("0123456789.,:/-ab'", max_size=5) | st.text(max_size=4)
).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(PHRASES, st.lists(PHRASES, max_size=3))
def test_any_text_gets_a_verdict_and_a_taught_phrase_always_passes(stimulus, examples):
    assert contradiction(stimulus, examples) != ""
    assert contradiction(stimulus + " ", [*examples, stimulus]) is None
