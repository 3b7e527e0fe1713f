"""English opposites. Each axis is groups of synonyms divided by `|`; a group opposes every other on its axis.

Words are in their base form, and `_` joins a verb to its particle, which may stand apart in a sentence.
A word may lie on several axes. `FIRM` axes count between any two phrases. `FAINT` ones hold words with many
other uses, so they count only between phrases that are otherwise much alike.
"""

FIRM = {
    "run": """start begin launch commence initiate activate enable engage resume restart continue proceed run
        boot ignite energize energise play unpause reactivate on start_up power_up boot_up fire_up spin_up
        bring_up kick_off carry_on go_ahead keep_going startup online spawn
        | stop halt cease end terminate abort cancel scrap nix enough_with wrap_up wind_down quit kill
        deactivate disable disengage suspend pause interrupt on_hold discontinue extinguish douse brake
        off shut shut_down
        shut_off power_down spin_down cut cut_off put_out lights_out light_out blow_out call_off take_down
        bring_down shutdown offline standstill""",
    "open": """open unlock unseal unbolt unlatch open_up ajar
        | close shut seal lock bolt latch close_up shut_off cordon_off block_off lock_up lock_down""",
    "amount": """increase raise boost amplify maximize maximise enlarge expand grow extend lengthen thicken
        deepen dilate prolong widen increment strengthen intensify heighten double triple turn_up crank_up
        bump_up ramp_up scale_up step_up upward louder brighten brighter higher bigger larger longer stronger
        wider up more maximum max
        | decrease lower reduce lessen diminish minimize minimise shrink shorten constrict attenuate narrow
        decrement weaken halve turn_down ramp_down scale_down step_down cut_back downward quieter softer dim
        dimmer darken darker smaller shorter weaker narrower down less fewer minimum""",
    "height": """ascend climb rise lift raise hoist elevate upward up go_up take_off takeoff surface upstairs
        | descend sink fall drop lower dive submerge downward down go_down land touch_down downstairs""",
    "speed": """accelerate speed_up hurry hasten quicken faster fast quick quickly rapid rapidly expedite
        | decelerate slow_down slow slower slowly brake""",
    "heat": """heat warm hot hotter warmer preheat heat_up warm_up thaw melt defrost boil heater overheat
        | cool chill cold colder cooler cool_down cool_off freeze refrigerate""",
    "side": "left leftward leftmost portside | right rightward rightmost starboard",
    "travel": """forward ahead advance onward fast_forward
        | backward reverse retreat rewind astern back_up back_away back_off go_back move_back step_back
        drive_back""",
    "spin": "clockwise cw | counterclockwise anticlockwise ccw",
    "admit": """allow permit grant approve accept authorize authorise admit whitelist allowlist
        unblock sign_off reinstate agree consent endorse unfreeze let_in ratify
        | deny forbid prohibit refuse reject decline revoke ban block veto blacklist denylist disallow oppose
        suspend freeze withhold turn_down turn_away kick_out""",
    "exist": """add insert append create include attach install restore recover
        | remove delete erase drop destroy discard exclude omit purge wipe uninstall take_off take_away
        take_out cross_off strike_off get_rid trash""",
    "keep": """keep save retain preserve store
        | delete erase discard destroy purge wipe throw_away throw_out trash dump""",
    "join": """connect attach link join couple pair mount dock plug fasten bind tie hook_up merge combine
        | disconnect detach unlink separate decouple uncouple unpair unmount undock unplug unfasten untie
        sever split eject""",
    "grip": "grab grip grasp seize clamp clutch pick_up acquire | release drop let_go put_down set_down unclamp",
    "tight": "tighten tight tighter fasten screw | loosen loose looser slacken",
    "force": "push shove | pull tug drag",
    "reach": "extend deploy unfold unfurl stretch | retract stow fold furl withdraw",
    "fill": """fill refill fill_up top_up flood inflate pump_up blow_up pressurize load
        | let_down bleed empty drain deflate vent unload evacuate""",
    "trade": "buy purchase acquire | sell dump offload divest",
    "bank": "deposit pay_in | withdraw withdrawal take_out",
    "lend": "lend | borrow",
    "show": "show reveal display expose unhide bring_back unveil visible | hide conceal mask invisible",
    "zoom": "zoom_in magnify | zoom_out",
    "fold": "expand | collapse contract compress",
    "sound": "unmute loud loudly aloud | mute silence silent silently quiet quietly hush",
    "presence": """enter arrive arrival log_in sign_in log_on sign_on check_in clock_in login signin embark
        board get_on get_in entrance
        | exit depart departure log_out sign_out log_off sign_off check_out clock_out logout signout disembark
        alight get_off get_out let_out""",
    "member": "subscribe enroll enrol sign_up opt_in | unsubscribe opt_out resign",
    "wake": "wake awaken wake_up awake | sleep hibernate asleep",
    "outcome": "succeed success successful win victory | fail failure lose defeat",
    "rank": "promote upgrade | demote downgrade relegate",
    "staff": "hire employ recruit | fire dismiss sack lay_off",
    "release": "deploy roll_out commit apply redo | roll_back rollback revert undo",
    "wet": "wet moisten dampen soak humidify damp humid | dry dehumidify",
    "approach": "approach toward closer nearer | away farther further flee",
    "fight": "attack charge assault | defend retreat surrender protect",
    "posture": "stand stand_up | sit sit_down | lie_down | kneel crouch",
    "light": "bright lighten | dark darken",
    "copy": "backup back_up archive snapshot | restore recover",
    "confirm": "confirm book reserve schedule renew | cancel scrap call_off",
    "arm": "arm | disarm stand_down",
    "charge": "charge recharge charge_up | discharge drain deplete",
    "breath": "inhale breathe_in | exhale breathe_out",
    "code": "encrypt encode scramble pack zip compress | decrypt decode decipher unpack unzip decompress extract",
    "dress": "wear equip | take_off doff unequip",
    "layer": "foreground | background",
    "post": "publish post | retract withdraw take_down",
    "order": "ascending | descending",
    "when": "postpone delay defer push_back | bring_forward expedite",
}

FAINT = {
    "on": "on onto | off",
    "use": "open launch start enable activate | close exit quit stop shut kill off disable",
    "in": """in into inside inward indoor inner internal interior within
        | out outside outward outdoor outer external exterior""",
    "vessel": "port | starboard",
    "state": "up online alive healthy reachable working | down offline dead broken crashed",
    "care": "admit | discharge release",
    "stance": "for support favor favour agree | against oppose object",
    "compare": "greater more higher larger bigger above over exceed | less fewer lower smaller below under",
    "voice": "shout yell scream | whisper murmur",
    "verdict": "convict guilty condemn | acquit innocent pardon",
    "thick": "thicken condense concentrate | thin dilute",
    "slope": "steepen steep | flatten flat level",
    "firmness": "harden stiffen solidify | soften relax melt liquefy",
    "crop": "plant sow | uproot harvest reap",
    "reel": "reel_in wind_in haul_in | reel_out pay_out",
    "loan": "borrow rent check_out take | return give_back",
    "claim": "allocate reserve claim hold occupy | free release vacate relinquish",
    "gather": "gather collect converge assemble group | scatter disperse diverge spread",
    "cover": "cover bury wrap | expose reveal dig_up",
    "help": "help assist heal benefit | hinder harm hurt obstruct",
    "attract": "attract lure | repel repulse",
    "heed": "follow obey heed watch track | ignore defy disregard",
    "ask": "ask question request | answer reply respond",
    "simple": "simplify simple basic | complicate complex advanced",
    "improve": "improve enhance | worsen degrade",
    "wealth": "rich wealthy surplus | poor deficit shortage",
    "taste": "sweet | sour | bitter | salty | spicy | mild",
    "fresh": "fresh | stale rotten expired",
    "cook": "raw rare | cooked",
    "real": "real genuine actual | fake simulated mock",
    "often": "always often frequently | rarely seldom sometimes",
    "era": "future | past",
    "exact": "exact exactly precise | approximate approximately roughly",
    "whole": "complete completely full fully total | partial partially partly halfway",
    "frame": "absolute | relative",
    "reach": "global | local",
    "change": "static fixed constant | dynamic variable",
    "flow": "intake inlet supply | exhaust outlet",
    "peer": "client | server",
    "kin": "parent ancestor | child descendant",
    "senior": "senior adult | junior child",
    "clear": "transparent clear | opaque",
    "curve": "convex | concave",
    "market": "bid bullish | ask bearish",
    "laugh": "laugh smile | cry frown",
    "nod": "nod | shake",
    "meal": "breakfast | lunch | dinner supper",
    "over": "on above over atop overhead exceed | below under beneath underneath",
    "top": "top upper ceiling head | bottom lower floor tail",
    "face": "front forward bow | back rear behind stern aft",
    "time": "before earlier early prior ago | after later late",
    "turn": "skip next following upcoming | previous last preceding prior",
    "end": "first beginning initial earliest | last final latest",
    "begin": "start begin | finish complete",
    "age": "new newer newest young younger recent | old older oldest",
    "size": """big large huge long tall wide thick heavy high deep biggest largest longest highest most
        greater major many strong full
        | small little tiny short narrow thin light low shallow smallest shortest lowest least lesser minor
        few weak empty""",
    "worth": """good better best great love like enjoy praise reward
        | bad worse worst terrible awful hate dislike punish""",
    "truth": "true correct right valid yes | false wrong incorrect invalid",
    "sign": "positive plus add | negative minus subtract",
    "scale": "multiply times | divide",
    "send": """send transmit give upload push export outgoing outbound
        | receive take fetch download pull import incoming inbound""",
    "io": "read | write",
    "come": "come arrive return stay remain join enter | leave away depart",
    "move": "go move walk drive | stop stay wait halt freeze remain come",
    "near": "near nearest nearby close closest local | far farthest furthest distant remote",
    "cost": "cheap cheaper cheapest free | expensive costly pricey paid",
    "safe": "safe secure healthy normal | dangerous risky hazardous sick faulty critical",
    "clean": "clean tidy | dirty soil",
    "hard": "hard harder difficult firm firmly rough | soft easy easier gentle gently smooth",
    "public": "public shared | private secret confidential",
    "auto": "automatic automatically auto | manual manually",
    "busy": "busy occupied engaged | free idle vacant available",
    "present": "present | absent missing",
    "same": "same equal identical | different",
    "primary": "primary main master leader active | secondary backup replica standby follower spare passive",
    "credit": "credit | debit",
    "bill": "charge bill pay | refund reimburse",
    "gain": "profit gain income earn | loss expense spend",
    "need": "required mandatory compulsory | optional",
    "last": "permanent permanently forever | temporary temporarily briefly",
    "parity": "odd | even",
    "mend": "fix repair mend build assemble | break damage demolish dismantle",
    "find": "find found remember | lose lost forget",
    "set": "set raise trigger arm sound | clear reset dismiss silence",
    "call": "answer pick_up accept | hang_up ignore",
    "pass": "pass | fail",
    "bend": "bend flex | straighten extend",
    "sharp": "sharpen sharp | blur dull blunt",
    "catch": "catch capture arrest | throw release free",
    "alive": "alive live | dead die",
    "mood": "happy glad | sad angry",
    "greet": "hello hi welcome | goodbye bye farewell",
    "friend": "friend ally friendly | enemy foe hostile",
    "source": "source origin sender | destination target recipient receiver",
    "every": "all every everything everyone both entire whole | some half only",
    "axis": "horizontal horizontally landscape row width | vertical vertically portrait column height",
    "case": "uppercase | lowercase",
    "day": "today tonight | tomorrow | yesterday",
    "hour": "morning dawn sunrise day | afternoon noon | evening night dusk sunset midnight",
    "period": "hourly | daily | weekly | monthly | quarterly | yearly annually annual",
    "weekday": "monday | tuesday | wednesday | thursday | friday | saturday | sunday",
    "month": """january | february | march | april | may | june | july | august | september | october |
        november | december""",
    "season": "spring | summer | autumn fall | winter",
    "sex": "male man men boy | female woman women girl",
    "level": "low | medium | high",
    "log": "debug | info | warning | error",
    "motion": "pitch | roll | yaw",
}

# Closed sets that name one thing among its like, and so count as firmly as opposites do.
FIRM |= {
    "compass": """north northern northward northbound | south southern southward southbound
        | east eastern eastward eastbound | west western westward westbound
        | northeast north_east | northwest north_west | southeast south_east | southwest south_west""",
    "colour": """red | green | blue | yellow | orange amber | purple violet | pink | black | white | grey gray
        | brown | cyan | magenta""",
    "stage": "production prod | staging | development dev | sandbox",
    "letter": "alpha | beta bravo | gamma | epsilon | omega",
}

# The first sides of these all make or permit, and the second all end or refuse, so faintly they form one axis.
MAKING_AND_ENDING = (
    "run",
    "open",
    "exist",
    "admit",
    "join",
    "member",
    "presence",
    "confirm",
    "arm",
    "sound",
    "show",
    "post",
)

# With a word of the "amount" axis, one of these nouns takes that word's side on another axis.
MEASURES = {
    "speed": "speed pace velocity throttle",
    "heat": "temperature temp heat heating thermostat",
    "sound": "volume sound",
    "height": "altitude height",
    "light": "brightness",
    "wet": "humidity",
}

# Prefixes that reverse the bare word (lock, unlock), and sets of affixes that oppose one another on one root.
REVERSING = "un dis de non in im il ir anti counter mis mal a"
RIVAL_PREFIXES = """in im en|ex de out; up|down; over|under; pre|post; on|off; max|min; sub|super; hyper|hypo;
    inter|intra; micro|macro; en|dis; pro|anti; at|de; ac|de; as|de; con|dis; in|e"""
NOT_REPEATED = "return resolve restore reserve recover release repair report resign rebar recharge"
# These only look as if they reversed another word.
NOT_REVERSED = """display discover dismiss disclose dispatch dispose disease discount dissolve dispute displace
    detail delight depart design describe define deliver debit default delay demand denote depress derive deserve
    detest devote decrease defend define delete deposit degrade decay defer detour despite declaim delimit debug
    inform input inside income invoice intake inbox indoor insure invest install instance inquire inland inline
    incorporate inflame inflammable invaluable increase index insight instate intend inward inbound inflow inlet
    import impress improve implant impact impart impose impulse immigrate until unless under unit union unravel
    unloosen mistake mission counterpart"""
