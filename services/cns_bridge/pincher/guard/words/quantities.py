"""English number words and units. Within a line of `UNITS`, the first word names the unit."""

CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
ORDINAL_TENS = "twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth"
OTHERS = {"half": 0.5, "quarter": 0.25, "once": 1, "twice": 2, "thrice": 3, "nought": 0}
SCALES = {"dozen": 12, "hundred": 100, "hundredth": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9}

UNITS = """ms millisecond; microsecond; second sec s; minute min; hour hr h; day; week wk; month; year yr;
    mm millimeter millimetre; cm centimeter centimetre; meter metre m; km kilometer kilometre; inch inches;
    foot feet ft; yard yd; mile mi; mg milligram; mcg microgram; gram g; kg kilogram kilo; pound lb £;
    ounce oz; ton tonne; ml milliliter millilitre; liter litre l; gallon gal; cup; teaspoon tsp; tablespoon tbsp;
    degree deg °; celsius centigrade c; fahrenheit f; kelvin; radian rad; percent % pct;
    dollar usd buck $; euro eur €; yen ¥; cent; byte; kb kilobyte; mb megabyte; gb gigabyte; tb terabyte;
    volt v; mv millivolt; kv kilovolt; amp ampere; ma milliamp; watt w; kw kilowatt; mw megawatt;
    hz hertz; khz kilohertz; mhz megahertz; ghz gigahertz; rpm; psi; bar; kpa; mph; kph kmh; knot;
    lux; lumen; db decibel; newton; nm; joule; kwh; ohm; pascal; pixel px; fps; kbps; mbps; gbps; pint; quart;
    calorie kcal; rupee; peso; franc; am; pm"""
# Equal amounts in these units are the same quantity: an hour is sixty minutes.
CONVERSIONS = {
    "ms": ("second", 0.001), "minute": ("second", 60), "hour": ("second", 3600), "day": ("second", 86400),
    "week": ("second", 604800), "mm": ("meter", 0.001), "cm": ("meter", 0.01), "km": ("meter", 1000),
    "mg": ("gram", 0.001), "kg": ("gram", 1000), "ml": ("liter", 0.001),
}  # fmt: skip
# A number after one of these is a name, not an amount.
NUMBERED = """number no valve pump motor engine door gate room floor bay dock port channel zone line unit node server
    tank sensor camera robot drone arm track lane platform slot bed rack shelf aisle station sector version
    issue ticket drive disk relay switch breaker fan light belt conveyor reactor"""
