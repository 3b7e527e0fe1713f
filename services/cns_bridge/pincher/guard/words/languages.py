"""Other languages: negators, numbers, articles, "from" and "to", and the commonest opposites.

Words are listed in the forms that commands use, and accents are ignored. The language of a phrase is never
guessed, so a word that is also common in English (Spanish "once", Italian "due") is left out. Axes are those of
`opposites.FIRM`, with the groups in the same order. In `numbers` a word's position is its value, `/` divides
spellings, and `-` holds a place.
"""

LANGUAGES: dict[str, dict[str, str]] = {
    "Spanish": {
        "not": "nunca jamás tampoco ningún ninguna nada evita evitar",
        "numbers": "cero uno dos tres cuatro cinco seis siete ocho nueve diez - doce",
        "tens": "veinte treinta cuarenta cincuenta sesenta setenta ochenta noventa cien",
        "articles": "el la los las una", "from": "desde", "to": "hacia hasta",
        "run": """enciende encender encienda prende arranca arrancar inicia iniciar activa activar
            | apaga apagar apague detén detener detenga parar desactiva desactivar""",
        "open": "abre abrir abra | cierra cerrar cierre",
        "amount": "sube subir aumenta aumentar arriba | baja bajar reducir disminuye disminuir abajo",
        "side": "izquierda izquierdo | derecha derecho", "travel": "adelante avanza | atrás retrocede",
    },
    "French": {
        "not": "ne pas jamais aucun aucune rien non évite évitez éviter",
        "numbers": "zéro - deux trois quatre cinq - sept huit neuf dix onze douze",
        "tens": "vingt trente quarante cinquante soixante",
        "articles": "le la les un une", "from": "depuis", "to": "vers",
        "run": """allume allumer allumez démarre démarrer démarrez activer activez
            | éteins éteindre éteignez arrête arrêter arrêtez désactive désactiver""",
        "open": "ouvre ouvrir ouvrez | ferme fermer fermez",
        "amount": """monte monter montez augmente augmenter augmentez
            | baisse baisser baissez diminue diminuer diminuez""",
        "side": "gauche | droite", "travel": "avance avancez | recule reculez",
    },
    "German": {
        "not": "nein nicht nie niemals kein keine keinen keinem keiner nichts vermeide",
        "numbers": "- eins zwei drei vier fünf sechs sieben acht neun zehn - zwölf",
        "tens": "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig hundert",
        "articles": "der das dem eine einen bitte", "from": "von vom", "to": "nach zum zur",
        "run": """einschalten anschalten anmachen starte starten aktiviere aktivieren schalte_ein schalte_an
            schalten_ein mach_an mache_an licht_an
            | ausschalten abschalten ausmachen stoppe stoppen anhalten deaktiviere deaktivieren aus schalte_ab""",
        "open": """öffne öffnen aufmachen mach_auf mache_auf
            | schließe schließ schließen zumachen mach_zu mache_zu""",
        "amount": """erhöhe erhöhen lauter heller hoch mehr
            | verringere verringern senke senken leiser dunkler runter weniger""",
        "side": "linke linken nach_links | rechts rechte rechten nach_rechts", "travel": "vorwärts | rückwärts zurück",
    },
    "Italian": {
        "not": "non mai nessun nessuno nessuna niente evita evitare",
        "numbers": "- uno - tre quattro cinque sei sette otto nove dieci undici dodici",
        "tens": "venti trenta quaranta cinquanta sessanta settanta ottanta novanta cento",
        "articles": "il lo la gli le una", "from": "dal dalla", "to": "verso alla",
        "run": """accendi accendere avvia avviare attiva attivare
            | spegni spegnere ferma fermare arresta disattiva disattivare""",
        "open": "apri aprire | chiudi chiudere",
        "amount": "alza alzare aumenta aumentare | abbassa abbassare diminuisci riduci ridurre",
        "side": "sinistra | destra", "travel": "avanti | indietro",
    },
    "Portuguese": {
        "not": "não nunca jamais nenhum nenhuma nada evite evitar",
        "numbers": "- - dois/duas três quatro cinco seis sete oito nove dez onze -",
        "tens": "vinte trinta quarenta cinquenta sessenta setenta oitenta noventa cem",
        "articles": "uma", "from": "desde", "to": "para",
        "run": """liga ligar ligue acenda acende inicie iniciar ative
            | desliga desligar desligue apague apaga pare parar desative""",
        "open": "abre abrir abra | fecha fechar feche",
        "amount": "aumente aumentar suba | diminua diminuir abaixe baixe reduza",
        "side": "esquerda | direita", "travel": "frente avance | trás recue",
    },
    "Dutch": {
        "not": "niet nooit geen niets vermijd",
        "numbers": "nul - twee drie vier vijf zes zeven acht negen tien - twaalf",
        "tens": "twintig dertig veertig vijftig zestig zeventig tachtig negentig honderd",
        "articles": "het een", "from": "vanaf", "to": "naar",
        "run": "aan aanzetten inschakelen | uit uitzetten uitschakelen",
        "open": "openen | sluit sluiten dicht",
        "amount": "verhoog omhoog hoger | verlaag omlaag",
        "side": "linker naar_links | rechts rechter naar_rechts", "travel": "vooruit | achteruit",
    },
    "Russian": {
        "not": "не нет никогда нельзя ни",
        "numbers": "ноль один/одна/одну два/две три четыре пять шесть семь восемь девять десять",
        "tens": "двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят девяносто сто",
        "articles": "пожалуйста", "from": "из от", "to": "в к",
        "run": """включи включить включите запусти запустить запустите
            | выключи выключить выключите отключи останови остановить остановите""",
        "open": "открой открыть откройте | закрой закрыть закройте",
        "amount": "увеличь увеличить подними громче вверх | уменьши уменьшить опусти тише вниз",
        "side": "налево влево | направо вправо", "travel": "вперёд | назад",
    },
    "Chinese": {
        "not": "不 不要 别 別 没 沒 勿 禁止",
        "numbers": "零 - 二/两 三 四 五 六 七 八 九 十",
        "articles": "请 把 的", "from": "从", "to": "到",
        "run": "启动 开始 开启 打开 开 | 停止 停 关闭 关掉 关",
        "open": "打开 开 | 关闭 关上 关",
        "amount": "增加 提高 调高 调大 | 减少 降低 调低 调小",
        "side": "左 | 右", "travel": "前进 | 后退",
    },
    "Japanese": {
        "not": "ない ません 禁止",
        "articles": "を は ください",
        "run": "つけ 起動 開始 オン | 消し 消す 止め 停止 オフ",
        "open": "開け 開く | 閉め 閉じ",
        "amount": "上げ 増や | 下げ 減ら",
        "side": "左 | 右", "travel": "前進 | 後退",
    },
}  # fmt: skip
