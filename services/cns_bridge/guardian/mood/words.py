"""The English words and phrases behind the dials. In a list, `_` joins the words of a phrase."""

_LISTS = {
    "warm": """good great nice love loved lovely glad happy joy thanks thank grateful kind warm warmth beautiful
        wonderful excellent brilliant perfect awesome amazing fantastic delight delighted delightful proud
        cheers bravo congrats congratulations welcome calm peace peaceful safe healthy green passing fixed
        success appreciate enjoy enjoyed fun friend friends together smooth gentle cozy yay well_done
        🎉 ❤ 👍 😊 🙂 🙏""",
    "cold": """bad awful terrible horrible hate hated sad angry furious cold bitter afraid fear scared dread
        worried broken broke fail fails failed failing failure error errors wrong worse worst lost dead dying
        crash crashed crashing stuck useless ugly miserable lonely hopeless frustrated frustrating annoying
        disappointed disappointing sucks ugh damn 😞 😢 😡 👎""",
    "earnest": """honestly honest truly really sincerely sincere genuinely believe promise care matters
        important please sorry thank thanks grateful hope trust learned understand carefully committed
        appreciate i_mean_it i_think i_feel""",
    "cynical": """whatever meh pointless typical sarcasm supposedly allegedly yeah_right sure_sure oh_sure
        oh_great just_great as_if who_cares why_bother big_surprise what_a_surprise good_luck_with
        thanks_a_lot like_that_will of_course_it here_we_go_again so_called 🙄 😒""",
    "laugh": """haha hehe lol lmao lmfao rofl hilarious ha_ha good_one so_funny cracked_me_up cracking_up
        😂 🤣 😆 😹""",
    "joke": "joke jokes joking kidding pun funny laugh laughed laughing laughter punchline knock_knock 😄 😉",
    "groan": """groan boo cringe crickets unfunny not_funny isn't_funny wasn't_funny too_soon bad_joke
        fell_flat 😬 😐""",
    "distress": "mayday sos abandon_ship not_a_drill everything_is_down everything_is_broken 🆘",
    "danger": """panic panicking emergency evacuate fire flood flooding sinking meltdown catastrophe
        catastrophic disaster breach breached explosion burning stampede all_hands data_loss losing_data
        red_alert taking_water going_down man_overboard out_of_control production_is_down prod_is_down
        melting_down going_to_die under_attack intruder somebody_help send_help terrified 🚨 😱""",
    "urgent": """help urgent urgently critical alarm danger immediately asap hurry now down outage smoke
        crashing dying corrupted compromised everything everyone oh_no""",
    "settled": """fixed resolved recovered restored drill test tests testing passed simulated simulation
        postmortem docs documentation runbook handler button procedure yesterday all_clear false_alarm""",
    "sight": """image images photo photos picture screenshot camera video lidar sonar radar sensor sensors
        png jpg jpeg gif webp""",
    # Listed so that the words inside them do not count.
    "idiom": """kernel_panic fire_drill fire_and_forget fire_up fire_off fire_the fire_a fire_an flood_fill
        emergency_stop emergency_contact disaster_recovery all_hands_meeting catastrophic_backtracking
        catastrophic_forgetting burning_down docker_image container_image base_image flood_of panic_recovery
        help_text critical_path critical_section shut_down shutting_down""",
}

KINDS: dict[str, tuple[str, ...]] = {}
for _kind, _entries in _LISTS.items():
    for _entry in _entries.split():
        _phrase = _entry.replace("_", " ")
        KINDS[_phrase] = (*KINDS.get(_phrase, ()), _kind)

FIRST_WORDS = frozenset(phrase.partition(" ")[0] for phrase in KINDS)
LONGEST_PHRASE = max(phrase.count(" ") + 1 for phrase in KINDS)
NEGATIONS = frozenset(
    ("no", "not", "never", "without", "zero", "0", "nothing", "don't", "isn't", "wasn't", "aren't", "didn't")
)
