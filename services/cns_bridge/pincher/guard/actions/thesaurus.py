"""Words that may stand for one another in a command. Written by a model, and narrower than a dictionary's.

`;` divides the groups, and `_` joins a verb to its particle. Two listed words that share no group never match,
whatever an embedder makes of them, which is why some groups have one word.
"""

from cns_bridge.pincher.guard.tokens import stem

VERBS = """on start activate enable engage run begin launch energize energise power_on power_up start_up fire_up
    boot boot_up spin_up crank kick_off initiate commence going running; off stop deactivate disable disengage kill
    cut halt power_off power_down shut_off shut_down cut_off shutdown spin_down cease; stop end terminate quit halt;
    cancel abort call_off scrap; stop cancel; pause suspend; halt freeze; resume unpause continue carry_on; restart
    reboot bounce relaunch; reset; reload refresh; play; replay repeat; skip; open open_up; close shut seal close_up
    shut_up seal_up batten batten_down secure close_down; lock lock_up bolt secure; unlock unbolt; arm; disarm; mute
    silence hush; unmute; up increase raise boost higher amplify; up raise lift hoist elevate; down decrease reduce
    lower; down lower drop let_down; down dim dimmer darken darker; lower dim; reduce dim; up brighten brighter;
    raise brighten; increase brighten; warm heat warm_up heat_up preheat; cool chill cool_down cool_off; fill
    fill_up refill top_up top_off; empty drain pump_out empty_out drain_out bail bail_out; flush purge clear
    clear_out empty; delete remove erase wipe; add append insert; create make; show display; hide conceal; send
    transmit dispatch; call phone ring dial; notify alert inform; grab grasp seize pick_up; release let_go; fetch
    get bring; find locate; check verify; inspect examine; test; clean clean_up; wash; rinse; vacuum hoover; sweep;
    mop; fix repair mend; paint; replace; install; uninstall; update; upgrade; deploy ship roll_out; revert
    roll_back rollback undo; back_up backup; restore; save store; connect; disconnect; attach fasten; detach; charge
    recharge charge_up; extend; retract; furl; unfurl; stow; tighten; loosen slacken ease; rotate spin; steer head;
    go head move drive proceed navigate; return go_back head_back come_back drive_back; wake wake_up; print
    print_out; record log note note_down write_down; buy purchase order; sell; approve accept; reject decline; push;
    pull; ignite; extinguish douse; press push; count tally; copy duplicate; wait hold_on; read read_out; say
    announce; dock berth moor; submerge dive; launch; land"""
# Verbs that mean the same only of these things.
COLLOCATIONS = {
    "horn siren alarm bell buzzer whistle foghorn": "sound blow honk ring blast toot trigger set_off hit beep",
    "horn siren buzzer foghorn": "sound on activate",
    "alarm siren buzzer": "silence off stop mute",
    "anchor hook": "drop lower let_go release deploy let_out cast; weigh raise up haul_in pull_in retrieve",
    "garage blind blinds shade shades shutter shutters": "open raise up; close lower down shut",
    "alarm": "arm set activate enable on; disarm deactivate disable off",
    "table database cache": "drop delete; clear flush wipe purge invalidate",
    "stove oven burner": "light ignite on; heat preheat",
    "autopilot": "disconnect disengage release",
    "brake brakes": "apply hit engage on",
    "door doors": "bolt lock latch",
    "message text email report": "send post",
    "light lights lamp lamps lighting": "out off douse extinguish",
    "fire candle candles": "out extinguish douse blow_out",
    "timer countdown reminder": "set start create make begin set_up",
    "coffee tea espresso": "make brew prepare fix start",
    "photo pic picture snapshot screenshot image": "take snap capture grab shoot get",
    "music song playlist": "play on start",
    "lawn garden plants grass": "water irrigate; mow cut",
    "heading course": "set steer change alter come turn",
    "curtains curtain drapes": "close draw",
    "sail sails mainsail jib": "hoist raise set; lower douse drop take_down strike",
    "backup": "run start take make create do",
    "bilge": "pump pump_out drain empty",
}
OTHERS = """light lighting lamp; engine motor; tv television telly; fridge refrigerator; heater heating heat;
    temperature temp thermostat; color colour; volume sound; song track tune; photo pic picture photograph image
    snapshot; curtain drape; blind shade; horn foghorn; alarm siren; box crate; parcel package; rubbish trash
    garbage; lawn grass; garden yard; basement cellar; sofa couch; stove cooker hob; phone telephone; car
    automobile; boat vessel ship; dinghy tender; heading course; generator genset; database db; elevator lift; tap
    faucet; bathroom restroom washroom; hall hallway corridor; back rear; previous last prior; aft stern; mainsail
    main; navigation nav; timer countdown; sprinkler irrigation; what which; i we; not never; if when whenever;
    until till; upstairs; downstairs; toilet; shower; bath; laptop; computer pc; mom mum mother; dad father;
    warning; anchor hook; valve; fan ventilator; blower; rope line; window; door; gate; bike bicycle; film movie;
    rug carpet; kettle; lounge; forward forwards ahead; backward backwards astern; aircon ac; vacuum hoover; app
    application; mail email"""
# Things that a verb speaks of anyway: "steer a course of 90" is "steer 90".
IMPLIED_BY = {"heading": "steer", "course": "steer", "brightness": "dim"}
# A unit that a number may have though the example gives none, if the example speaks of one of these.
IMPLIED_UNITS = {
    "degree": "heading course steer bearing rudder temperature temp thermostat heating heater oven angle",
    "percent": "volume brightness dim throttle",
    "knot": "speed",
}


def _senses(text: str, prefix: str) -> dict[str, frozenset[str]]:
    found: dict[str, frozenset[str]] = {}
    for number, group in enumerate(text.split(";")):
        for word in group.split():
            found[word] = found.get(word, frozenset()) | {f"#{prefix}{number}"}
    return found


VERB_SENSES = _senses(VERBS, "verb")
DIRECTIONS = VERB_SENSES["up"] | VERB_SENSES["down"]
OTHER_SENSES = _senses(OTHERS, "word")
SENSES_BESIDE: dict[str, list[dict[str, frozenset[str]]]] = {}
for _things, _verbs in COLLOCATIONS.items():
    for _thing in _things.split():
        SENSES_BESIDE.setdefault(_thing, []).append(_senses(_verbs, _things.split()[0]))

_ALL_VERBS = {
    *VERB_SENSES,
    *(verb for tables in SENSES_BESIDE.values() for table in tables for verb in table),
}
PHRASAL = frozenset(verb for verb in _ALL_VERBS if "_" in verb)
# A listed word by the stem of its inflections.
LISTED = {stem(word): word for word in sorted({*VERB_SENSES, *OTHER_SENSES}, key=len, reverse=True)}
UNIT_OF = {word: unit for unit, words in IMPLIED_UNITS.items() for word in words.split()}
