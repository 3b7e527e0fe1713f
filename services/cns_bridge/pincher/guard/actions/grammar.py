"""The closed word classes of English. A word that is in none of them must be matched by an example."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


Phrases = dict[str, list[tuple[list[str], str]]]


def _phrases(*, edge: int = 0, **tagged: str) -> Phrases:
    """Phrases with their tags, longest first, by their first word (or with `edge` -1, by their last)."""
    found: Phrases = {}
    pairs = [(phrase.split(), tag) for tag, text in tagged.items() for phrase in text.split(",")]
    for words, tag in sorted(pairs, key=lambda pair: -len(pair[0])):
        found.setdefault(words[edge], []).append((words, tag))
    return found


_POLITE = "please, pls, plz, kindly, bitte, por favor, s'il vous plait, пожалуиста"

# What may come before the command. "aside" needs a pause after it: "right, stop" but not "right rudder".
# After "result" the verb may be a participle ("I want it closed"), and after "gerund" it ends in -ing.
OPENINGS = _phrases(
    empty="""ok, okay, hey, hi, hello, oh, uh, um, er, erm, ah, so, and, now, right now, just, yo, yes, yeah, yep,
        alright, all right, ok then, okay then, right then, alright then, quickly, oh no, uh oh, excuse me,
        hey there, hey computer, ok computer, okay computer, hey assistant, hey google, ok google, hey siri, hey jarvis,
        alexa, immediately, thanks, thank you""",
    aside="""right, well, look, listen, quick, help, computer, assistant, sorry, actually, good, great, fine, sure,
        warning, alert, attention, urgent, mayday, emergency, hurry, hurry up, come on, go on, go ahead, jarvis, robot,
        do me a favor, do me a favour, if you would, if you could""",
    polite=_POLITE,
    order="""go ahead and, go and, go on and, hurry up and, let us, time to, it is time to, i want you to,
        i need you to, i would like you to, we need you to, we want you to, we would like you to, you need to,
        we need to, be sure to, make sure to, make sure you, do me a favor and, do me a favour and, be a dear and,
        i am asking you to, i would appreciate it if you could, i would appreciate it if you would,
        if you do not mind, i would like for you to, you can now, you can go ahead and, you may now, feel free to""",
    modal="""can you, could you, would you, will you, can u, could u, will not you, why do not you,
        would you be able to, would you be so kind as to, would you be kind enough to, do you think you could,
        could you possibly, can you possibly, could you maybe, any chance you could, can i ask you to,
        could i ask you to, may i ask you to, could i get you to, can i get you to, can someone, could someone,
        can somebody, could somebody""",
    gerund="would you mind, do you mind, mind",
    result="""i want, i need, i would like, we want, we need, we would like, let us have, make sure, make sure that,
        ensure, ensure that""",
    modal_result="""can i have, could i have, may i have, can we have, could we have, can i get, could i get,
        can we get, could we get""",
    question="""tell me if, tell me whether, let me know if, let me know whether, do you know if, do you know whether,
        check if, check whether, see if, i wonder if, i wonder whether, do you know""",
)
CLOSINGS = _phrases(
    edge=-1,
    empty="""thanks, thank you, thanks a lot, thank you very much, thanks very much, many thanks, cheers, thx, for me,
        for us, for now, at once, right away, straight away, right now, asap, as soon as possible, as well, too,
        real quick, this instant, right this minute, right this second, without delay, pronto,
        as fast as you can, as quickly as you can, as quickly as possible, good and tight, danke, merci, gracias""",
    aside="mate, buddy, computer, quick, ok, okay, fast, hurry",
    polite=f"{_POLITE}, if you please, if you do not mind, if you would not mind",
    proviso="if you would, if you could, if you can",
    modal="will you, would you, could you, can you",
)
# Phrases that say what other words do, and by the tag, those words.
REWORDINGS = _phrases(
    here="in here, right here, this room, the room, this space, this area",
    everywhere="""all over, throughout, every room, each room, all rooms, all the rooms, every area, each area,
        all areas, the house, the home, my house, my home, our house, our home, whole house, whole home,
        entire house, entire home""",
    all="""each and every, every single, every one of, each of, all of, every, each""",
    slightly="a bit, a little, a little bit, a touch, a tad, a notch",
    completely="all the way",
    percent="per cent",
    stop="come to a stop, come to a halt",
    on="back on",
    off="back off",
    on_light="light up, illuminate",
    up_volume="louder",
    down_volume="quieter, softer",
    up_temperature="warmer, hotter",
    down_temperature="cooler, colder",
    up_speed="faster, go faster, speed up, accelerate",
    down_speed="slower, go slower, slow down, decelerate",
    what_the="tell me the, what is the current, what is our current",
    what="tell me what",
    how="tell me how",
    where="tell me where",
)
CONTRACTIONS = {
    "can't": "can not", "cant": "can not", "cannot": "can not", "won't": "will not", "wont": "will not",
    "dont": "do not", "doesnt": "does not", "didnt": "did not", "isnt": "is not", "arent": "are not",
    "let's": "let us", "lets": "let us", "whats": "what is", "im": "i am",
    **{f"{word}'s": f"{word} is" for word in ("it", "that", "there", "what", "where", "who", "how", "he", "she")},
}  # fmt: skip
CLITICS = {"n't": "not", "'re": "are", "'m": "am", "'ll": "will", "'d": "would", "'ve": "have", "'s": "'s"}

DETERMINERS = _words("the a an my our your this that these those some")
# Wherever they stand, these change nothing in what is asked.
FILLERS = _words(
    """please kindly now just immediately quickly promptly again also really currently completely fully properly
    securely totally entirely tight tightly firmly it them uh um"""
)
# These add nothing to a question or a report. Its tense and its modal verbs do.
PRESENT = _words("is are am do does has have been there any very badly fast rapidly")
COPULAS = _words("is are be")
AUXILIARIES = _words(
    "is are am was were does did has have had can could will would shall should may might must"
)
SUBJECTS = _words("i we you he she they someone somebody anyone anybody everyone nobody")
REPORTING = _words("says said told tells asked asks wants wanted thinks thought claims needs reads wrote")
ASKING = _words("what which who whom whose when where why how whether")
SUPPOSING = _words("if suppose supposing imagine pretend assume assuming maybe perhaps hypothetically")
WISHING = _words("wish hope hoping hopefully want like")

NEGATORS = _words("not never no")
CONDITIONS = _words(
    "if when whenever unless until till once after before while whilst since because provided as whether"
)
JOINERS = _words("and or but then plus also except instead")
QUOTES = frozenset("\"'\u201c\u201d\u201e\u00ab\u00bb")
MARKERS = NEGATORS | CONDITIONS | JOINERS | QUOTES
TIMES = _words(
    """later soon tomorrow tonight today yesterday morning afternoon evening night noon midnight dawn dusk sunset
    sunrise o'clock am pm daily always sometimes usually eventually moment second minute hour day week weekend
    monday tuesday wednesday thursday friday saturday sunday next first last time"""
)

# Prepositions. Those of place can be left out: "the light in the galley" is "the galley light".
PLACES = _words("in on at of for inside")
ROLES = {word: word for word in _words("from to with without by under over above below behind near via than")}
ROLES |= {word: word for word in PLACES} | dict.fromkeys(("into", "onto", "toward", "towards"), "to")
PARTICLES = _words("on off up down out back away")
SCOPES = _words("all here everywhere slightly")

# Verbs that say nothing beside these particles. Those of the last kind only if the particle stands apart.
CARRIERS = {
    **dict.fromkeys(_words("turn switch put flip flick bring"), _words("on off up down out")),
    **dict.fromkeys(_words("pull haul wind roll crank move bump hoist lift raise lower"), _words("up down")),
}
DISTANT_CARRIERS = _words("get make set")
# Verbs that say nothing beside a target: "set it to 5", "make it red". The last kind need a number.
SETTERS = _words("set change make turn switch adjust put")
NUMBER_SETTERS = _words("move bring")
# Verbs that say nothing before a result: "get it closed", "pull it shut", "make it dimmer".
CAUSATIVES = _words("get have make pull push slide swing slam")
# After its object, such a verb tells a state or makes a compound: "hatch open", "door lock".
STATES = _words(
    "open shut close set cut clear empty dry clean lock unlock light dim mute drain release reset run"
)
COMPARATIVES = _words("dimmer darker brighter higher lower")
