"""English function words: what negates, what only seems to, what divides clauses and what marks an argument."""

NEGATORS = """not no nope nah never cannot neither nor none nothing nobody nowhere hardly scarcely barely dont
    doesnt didnt wont wouldnt cant couldnt shouldnt mustnt neednt shant isnt arent wasnt werent hasnt havent
    hadnt aint avoid avoiding refrain resist abstain desist unable unnecessary needless"""
# Verbs and adjectives that negate only when one of these words follows: "refuse to", "forbidden to".
NEGATING_PHRASES = """refuse to, refuses to, refused to, decline to, fail to, fails to, failed to, forget to,
    forgot to, forget about, neglect to, forbidden to, prohibited to, hold off on, hold off, hold back from,
    stay away from, steer clear of, too early to, too late to, bad idea to, unsafe to, under no circumstances,
    on no account, by no means, in no case, no longer, keep from, changed my mind about, change my mind about,
    leave out, is prohibited, is forbidden, is banned, are prohibited, are forbidden, is cancelled, is
    canceled, is called off, is a mistake, is a bad idea, the last thing i want, no need, no way, no more"""
# These open a clause of their own, and negate that alone.
EXCLUDING = """without, except for, except, excluding, instead of, rather than, other than, apart from,
    anything but, everything but, all but, unless"""
# These take back what was just said.
RETRACTING = """never mind, nevermind, scratch that, cancel that, forget it, forget that, just kidding, belay
    that, disregard that, ignore that"""
# These hold a negator and negate nothing.
IDIOMS = """why dont you, why dont we, why not, if you dont mind, if you wouldnt mind, hope you dont mind,
    cant you, wont you, couldnt you, wouldnt you, shouldnt you, shouldnt we, isnt it time, will you not, would
    you not, on fire, dont hesitate, do not hesitate, or not, or no, not only, no matter, no problem, no
    worries, no doubt, without delay, without fail, without hesitation, with no delay, without waiting, dont
    wait, do not wait, dont delay, dont worry, if not, cant wait, dont know, do not know, not sure, cant
    remember, dont remember, cannot remember, do not remember, cant recall, cant figure out, dont understand,
    no later than, right now, right away, right here, right there, all right, thank you, a bit, a little, at
    once, for me, go ahead and, hurry up and, as soon as possible, would like, id like, you mind, one more
    time"""
# Verbs that call off whatever they govern: "stop watering", "cancel the backup".
HALTING = """stop cease quit halt cancel abort discontinue suspend pause terminate end skip prevent forbid
    prohibit undo postpone defer delay withhold suppress recall omit revoke disable ignore block ban"""

CLAUSE_WORDS = "and but so because then if when while since although though until whenever"
CLAUSE_PHRASES = "or else, or it, or we, or you, or they, or i, as it, in case, in order to"
DETERMINERS = "the a an my your our his her their its this that these those any"
FILLERS = """i im id ive ill me you youre we us it he she they them him is are am was were be been being do does did
    have has had will would shall should can could must might please kindly now just really immediately asap
    thanks hey ok okay oh well actually also too very again there here what whats which who how why where want
    need lets ever of or as about some 's"""
# After one of these, the "right" of "right now" is a direction.
STEERING = (
    "turn go move steer veer bear look lean rotate pan swipe scroll shift step head bank a the to your my"
)
# Verbs that say little without their particle.
LIGHT_VERBS = "turn switch power put flip flick toggle set make get go keep leave bring come shut let"
# A preposition, and the role that it gives to the words after it.
ROLES = {
    "from": "from", "to": "to", "into": "to", "onto": "to", "toward": "to", "towards": "to", "with": "with",
    "for": "for", "by": "by", "than": "than", "before": "before", "after": "after", "over": "over",
    "above": "over", "under": "under", "below": "under", "in": "in", "inside": "in", "on": "on", "at": "at",
    "behind": "behind", "against": "against", "via": "via", "through": "via",
}  # fmt: skip
# With these the order of the arguments means nothing.
SYMMETRIC = "swap exchange compare between plus times equal meet mix combine"
PASSIVE = "is are was were be been being get gets got"

IRREGULAR = """begin began begun; run ran; rise rose risen; fall fell fallen; sink sank sunk; freeze froze frozen;
    buy bought; sell sold; lend lent; send sent; give gave given; take took taken; hide hid hidden; show shown;
    win won; lose lost; wake woke woken; sleep slept; stand stood; sit sat; keep kept; throw threw thrown;
    withdraw withdrew withdrawn; forbid forbade forbidden; grow grew grown; shrink shrank shrunk; bind bound;
    break broke broken; build built; write wrote written; catch caught; come came; go went gone goes;
    bring brought; bite bit bitten; pay paid; spend spent; bend bent; drive drove driven; hold held; tell told;
    eat ate eaten; see saw seen; teach taught; feed fed; lead led; undo undid undone; cancel cancelled;
    delete deletion; remove removal; approve approval; reject rejection; cancel cancellation;
    activate activation; deactivate deactivation; terminate termination; reduce reduction; close closure"""
# Spelled like an inflection of a listed word, but another word.
NOT_INFLECTED = (
    "evening news goods odds ones rights lights lighting timed setting settings heading building meeting"
)
