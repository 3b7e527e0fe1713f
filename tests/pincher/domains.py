"""Small model-labelled sets from three domains. They check the calibration, which is never fitted to them.

Each reflex has six phrasings. The strangers belong to the same domain and to none of its reflexes.
"""

_REFLEXES = {
    "robot": {
        "halt": "stop moving|halt right there|emergency stop|freeze and stop all motors"
        "|come to a stop|stop immediately",
        "dock": "return to the dock|go back to your charging station|head to the charger|dock and recharge"
        "|drive back to the charging dock|go and charge yourself",
        "battery": "what is the battery level|how much charge is left|report battery status|check your battery"
        "|how full is the battery|battery percentage please",
        "obstacle": "obstacle ahead|something is blocking the path|there is an object in the way"
        "|obstacle detected in front|the path ahead is blocked|watch out for the obstacle",
        "photo": "take a photo|capture an image|snap a picture|take a picture with the camera"
        "|grab a camera snapshot|get a photo of this",
        "grasp": "pick up the box|grab the package|grasp the crate|pick the parcel up|take hold of the box"
        "|pick up that package",
        "position": "where are you|report your position|what is your current location|give me your coordinates"
        "|tell me where you are|send your current position",
    },
    "home": {
        "lights": "turn on the lights|switch the lights on|lights on please|put the lamp on"
        "|can you turn the light on|switch on the lighting",
        "lock": "lock the front door|lock up the house|secure the front door|make sure the door is locked"
        "|lock the doors|bolt the door",
        "temperature": "what is the temperature inside|how warm is it in here|tell me the room temperature"
        "|read the thermostat|what does the thermostat say|current indoor temperature",
        "music": "play some music|put a song on|start my playlist|i want to hear music|play my favourite songs"
        "|let's have some music",
        "vacuum": "vacuum the floor|start the robot vacuum|clean the carpet|run the vacuum cleaner"
        "|hoover the living room|get the floors vacuumed",
        "coffee": "make me a coffee|brew some coffee|start the coffee machine|i would like an espresso"
        "|get a pot of coffee going|fix me a cup of coffee",
        "water": "water the garden|run the sprinklers|give the plants some water|irrigate the lawn"
        "|start watering the lawn|the garden needs watering",
    },
    "operations": {
        "disk": "the disk is almost full|running out of disk space|disk usage is critical|low storage on the volume"
        "|the filesystem is filling up|disk space is low",
        "restart": "restart the web server|bounce nginx|reboot the web service|restart the http server"
        "|give the web server a restart|restart nginx",
        "rollback": "roll back the deployment|revert the last release|go back to the previous version"
        "|undo the latest deploy|rollback the release|revert that deployment",
        "backup": "back up the database|take a database snapshot|run a db backup|dump the database to storage"
        "|make a backup of postgres|create a database backup",
        "page": "page the on-call engineer|wake up whoever is on call|alert the on-call team|call the duty engineer"
        "|notify the person on call|get the on-call engineer",
        "logs": "show the error logs|tail the application log|fetch the recent logs|let me see the logs"
        "|print the latest log lines|display the server logs",
        "certificate": "renew the tls certificate|the ssl cert is expiring|rotate the https certificate"
        "|our certificate expires soon|get a fresh ssl certificate|reissue the tls cert",
    },
}
_STRANGERS = {
    "robot": "wave your arm|calibrate the gyroscope|follow me|sweep the hallway|update your firmware"
    "|climb the stairs|weld the seam|what is your serial number|map this room|sound the horn"
    "|write a poem about robots|why did the mission fail",
    "home": "order more milk|feed the cat|set an alarm for the morning|who rang the bell|preheat the oven"
    "|call my sister|is the laundry finished|what is on tv tonight|draw the curtains|run a bath"
    "|how do i fix a leaking tap|what is the capital of peru",
    "operations": "add a user to the admin group|what is our cloud bill|flush the dns cache|scale up the workers"
    "|review my pull request|block this ip address|the cpu is overheating|schedule a team meeting"
    "|write the incident report|order a laptop|run the unit tests|explain how kubernetes works",
}

REFLEXES = {
    domain: {name: phrases.split("|") for name, phrases in reflexes.items()}
    for domain, reflexes in _REFLEXES.items()
}
STRANGERS = {domain: phrases.split("|") for domain, phrases in _STRANGERS.items()}


def lessons_and_cases(reflexes, examples):
    """Yields (lessons, cases) for each domain, with each reflex and each phrasing taking a turn at being taught."""
    for domain, phrasings in REFLEXES.items():
        names = list(phrasings)
        for turn in range(len(names)):
            lessons, cases = [], [(text, None) for text in STRANGERS[domain]]
            for name in (names[turn:] + names[:turn])[:reflexes]:
                phrases = phrasings[name][turn:] + phrasings[name][:turn]
                lessons += [(name, text) for text in phrases[:examples]]
                cases += [(text, name) for text in phrases[examples:]]
            yield lessons, cases
