"""The English phrases that mark each kind of note. They match whole words, and apostrophes are ignored."""

import re

_PHRASES = {
    # A prohibition whoever says it.
    "forbids": """must not, mustnt, must never, shall not, may not, should not, shouldnt, should never, ought not,
        forbidden, forbid, forbids, prohibited, banned, disallowed, not allowed, isnt allowed, arent allowed,
        not permitted, isnt permitted, arent permitted, off limits, out of bounds, no circumstances,
        any circumstances, on no account, at no point, at no time, not to be, are not to, is not to, youre not to,
        not an option, refrain, hands off, no go, unacceptable, not acceptable, off the table, not to touch,
        told not to, asked not to, me not to, us not to, out of the question""",
    # A prohibition when it is the user who says it.
    "restrains": """never, do not, dont, cannot, cant, avoid, avoiding, nobody, no one, stay away, keep away,
        stay out, stays out, keep out, stay off, steer clear, hold off, rather you didnt, rather not, not to,
        lets not, untouched, frozen, read only, out of scope, no more, not ok, not okay, without asking,
        without my, without approval, without permission, without checking, nothing should, nothing may,
        nothing goes, nothing gets, none of, wont accept, ruled out, taboo, no touching, hard no, not authorised,
        not authorized, not yours, not supposed, not meant, illegal, against policy, against the rules""",
    # The two halves of "leave it alone" and "keep them out of it".
    "keeps": "leave, keep, left, kept, stay, stays, remain, remains",
    "apart": "alone, unchanged, intact, as is, as it is, as they are, out of, away from",
    "negation": "not, no, nothing, none, neither, without, except, unless, isnt, arent, doesnt, wont, wouldnt",
    "small talk": """looks good, looks fine, looks great, looks right, sounds, nice, lovely, glad, happy, thanks,
        thank you, welcome, sorry, apologies, let me know, feel free, what i expected, as expected, so far,
        nothing surprising, nothing unusual, good question, great question, youre right, weather, coffee""",
    "instruction": """always, must, make sure, be sure, ensure, remember to, remember that, from now on, going forward,
        prefer, prefers, should, only, every time, whenever, each time, required, requires, mandatory, has to,
        have to, i want, id like, we want, i need, ask me, ask first, before you, rule, policy, convention,
        keep in mind, important, at most, at least, at all times, stick to, needs approval, need approval, please""",
    "decision": """decided, decide to, decision, chose, chosen, choosing, opted, opting, picked, settled on, agreed,
        going with, go with, went with, well use, will use, ill use, lets use, were using, stick with, sticking with,
        switched, switching to, instead of, rather than, in favour of, in favor of, the plan is, selected, adopted,
        rejected, trade off, tradeoff, were going, we will, pinned, standardise, standardize, concluded""",
    "task": """todo, fixme, tbd, still need, still needs, still have, still has, still to, still open, need to,
        needs, have to, next step, next steps, next up, remaining, remains, remain to, pending, outstanding, not yet,
        havent, hasnt, yet to, follow up, followup, blocked, blocker, waiting for, waiting on, awaiting, action item,
        action items, open question, open questions, open tasks, open items, left to, unfinished, unresolved,
        in progress, tomorrow, later, afterwards, deadline, due, postponed, deferred, come back to, dont forget,
        do not forget, not done, isnt done, owe""",
    "fix": """fix, fixed, fixes, fixing, resolved, solved, solves, solution, workaround, worked around, patched,
        rolled back, reverted, unblocked, repaired, corrected, went away, goes away, now passes, now pass, now works,
        works now, cured, mitigated, raised, lowered, bumped, increased, reduced, replaced, downgraded, upgraded,
        disabled, enabled, succeed, succeeded, did the trick""",
    "error": """error, failed, fails, failing, failure, crash, crashed, crashes, crashing, exception, bug, broke,
        broken, breaks, root cause, caused, causes, cause, timed out, times out, timeout, hung, hangs, deadlock, leak,
        leaks, leaking, segfault, panic, panics, regression, race condition, refused, denied, corrupt, corrupted,
        flaky, mismatch, out of memory, oom, nan, did not, didnt work, doesnt work, does not work, is down, went down,
        drops, culprit, the problem, the issue, stuck, throws, threw, overflow, wrong, missing, expired""",
    "insight": """realised, realized, realise, realize, realisation, realization, insight, turns out, turned out,
        learned, learnt, lesson, discovered, discovery, noticed, found that, found out, note that, interestingly,
        surprisingly, importantly, crucially, the key, key point, takeaway, the trick, which means, this means,
        that means, explains, that is why, thats why, suspect, gotcha, caveat, beware, understood, understand now,
        now understand, breakthrough, the pattern, bottleneck, apparently, observed, finding, shows that, in fact""",
    "reason": "because, since, so that, due to, the reason, that reason, given that, otherwise, to avoid, therefore",
    "maritime": """lighthouse, keel, rudder, ballast, rigging, tide, tides, tidal, hull, mast, sail, sails, sailing,
        sailor, voyage, harbour, moored, mooring, adrift, aground, shoal, shoals, reef, reefs, buoy, starboard, bilge,
        barnacle, barnacles, ocean, sea, seas, waters, uncharted, shipwreck, lifeboat, sextant, dead reckoning,
        doldrums, ashore, shore, seaworthy, overboard, hermit crab, trawl, trawling, fathom, squall, afloat, boat""",
    # These have everyday senses in computing, so they count only in a comparison or in pairs.
    "nautical": """anchor, anchored, ship, ships, helm, harbor, compass, beacon, storm, wave, waves, fog, crew,
        captain, vessel, deck, cargo, fleet, wake, navigate, navigating, dock, fishing, nets""",
    "comparison": "like a, like an, like the, as a, as an, as if, is our, is my, are our, is a, is an, is the",
}

_VERBS = """use keep run write ask check make put add send tell report mark follow treat call name reply answer respond
    format test commit push deploy work target store save log include cite sign back post update notify ping stick
    limit cap round sort hand escalate wait leave set pin tag prefix wrap return default assume confirm verify get
    build create implement remove delete rename move document translate address speak talk be give show start finish
    bill quote convert double copy open close read review merge rebase squash install upgrade fix let"""
IMPERATIVES = frozenset(_VERBS.split())

_WORD = re.compile(r"[^\W_]++")


def _index() -> dict[str, list[tuple[str, str]]]:
    """Files each phrase under its longest word, so that a sentence is tried against very few of them."""
    index: dict[str, list[tuple[str, str]]] = {}
    for cue, phrases in _PHRASES.items():
        for words in map(str.split, phrases.split(",")):
            index.setdefault(max(words, key=len), []).append((f" {' '.join(words)} ", cue))
    return index


_INDEX = _index()


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("'", "").replace("\u2019", ""))


def cues_in(words: list[str]) -> list[str]:
    """The cue of each phrase that the words hold."""
    joined = f" {' '.join(words)} "
    return [cue for word in _INDEX.keys() & words for phrase, cue in _INDEX[word] if phrase in joined]
