"""The English words of answers and follow-ups."""


def _listed(text: str) -> frozenset[str]:
    return frozenset(" ".join(phrase.split()) for phrase in text.split(","))


LONGEST_PHRASE = 5
YES = _listed(
    """yes, yeah, yep, yup, yea, y, aye, sure, ok, okay, alright, all right, correct, right, exactly, indeed,
    affirmative, absolutely, certainly, definitely, of course, do it, do that, do so, go ahead, go on, go for it,
    please do, i do, that's right, that is right, that's it, that is it, that's correct, that is correct,
    that's what i meant, that's what i mean, that one, sounds good, sure thing, confirm, confirmed"""
)
NO = _listed(
    """no, nope, nah, n, negative, neither, neither one, neither of them, neither of those, none, none of them,
    wrong, not that, not that one, not at all, not really, not now, no way, don't, do not, don't do that,
    don't do it, i don't, i do not, that's wrong, that is wrong, that's not it, that's not what i meant,
    never mind, nevermind, forget it"""
)
COURTESIES = _listed("please, thanks, thank you, thank, you, oh, ah, um, uh, er, well, sorry, now")

FIRST = _listed("first, 1st, former, 1")
SECOND = _listed("second, 2nd, latter, last, 2, two")
AROUND_A_CHOICE = _listed("the, one, option, number, i, mean, meant, yes, yeah")
AROUND_A_VALUE = _listed("the, a, an, my, our, in, to, from, for, of, one, i, mean, meant")
PERCENT = _listed("%, percent, per, cent")
DEGREES = _listed("°, degree, degrees")

PRONOUNS = _listed("it, them, that, those")
# Before what is to have the same done to it, longest first. The second kind may as well begin a question.
ALSO_BEFORE = ("do the same", "the same", "same", "and", "also", "now", "then", "plus", "likewise", "ditto")
PERHAPS_BEFORE = ("what about", "how about")
ALSO_AFTER = ("as well", "too", "also", "next")
BEFORE_A_FOLLOW_UP = ("ok", "okay", "oh")
ARTICLES = _listed("the, a, an, my, our")
PLACING = _listed("in, to, for")

# A wish or a complaint is built of these, and none of them can be a value.
OF_WISHES = _listed(
    """i, we, me, us, you, it, it's, i'd, i'm, is, am, are, be, would, could, can, should, like, love, want, need,
    fancy, use, have, get, give, make, let, go, do, too, so, very, bit, more, less, some, time, cup, turn,
    switch, put"""
)
WISHING = _listed(
    "please, want, need, like, love, fancy, would, could, can, should, i'd, let's, too, more, less, some, bit"
)
