"""Spanish vocabulary, without accents: they are removed before a word is looked up."""

from tareas.schedules.phrases import words
from tareas.schedules.phrases.words import Entry, Kind, PartOfDay, counted, plain

_ONES = "uno|un|una,dos,tres,cuatro,cinco,seis,siete,ocho,nueve"
_TEENS = "diez,once,doce,trece,catorce,quince,dieciseis,diecisiete,dieciocho,diecinueve"
_TWENTIES = (
    "veinte,veintiuno|veintiun|veintiuna,veintidos,veintitres,veinticuatro,veinticinco,veintiseis,"
    "veintisiete,veintiocho,veintinueve"
)
_TENS = list(counted(Kind.NUMBER, 3, "treinta,cuarenta,cincuenta,sesenta,setenta,ochenta,noventa"))
_ALTERNATING = (
    ("un", "dia", "otro", "dias alternos", words.DAY),
    ("una", "semana", "otra", "semanas alternas", words.WEEK),
    ("un", "mes", "otro", "meses alternos", words.MONTH),
)

VOCABULARY: list[Entry] = [
    *counted(Kind.NUMBER, 0, f"cero,{_ONES},{_TEENS},{_TWENTIES}"),
    *((name, Kind.NUMBER, tens * 10) for name, _, tens in _TENS),
    *(
        (f"{name} y {one}", Kind.NUMBER, tens * 10 + ones)
        for name, _, tens in _TENS
        for spellings, _, ones in counted(Kind.NUMBER, 1, _ONES)
        for one in spellings.split("|")
    ),
    *counted(
        Kind.ORDINAL, 1, "primero|primer|primeros,segundo|segundos,tercero|tercer|terceros,cuarto,quinto"
    ),
    ("ultimo|ultimos", Kind.ORDINAL, words.LAST),
    *counted(Kind.FRACTION, 1, "cuarto|un cuarto,media|medio,tres cuartos"),
    ("segundo|segundos|seg|segs", Kind.UNIT, words.SECOND),
    ("minuto|minutos", Kind.UNIT, words.MINUTE),
    ("hora|horas", Kind.UNIT, words.HOUR),
    ("dia|dias", Kind.UNIT, words.DAY),
    ("semana|semanas|sem", Kind.UNIT, words.WEEK),
    ("mes|meses", Kind.UNIT, words.MONTH),
    ("ano|anos", Kind.UNIT, words.YEAR),
    ("diario|diaria|diariamente|a diario|todos los dias de la semana", Kind.ADVERB, words.DAY),
    ("semanal|semanalmente", Kind.ADVERB, words.WEEK),
    ("mensual|mensualmente", Kind.ADVERB, words.MONTH),
    ("trimestral|trimestralmente|cada trimestre", Kind.ADVERB, 3 * words.MONTH),
    ("semestral|semestralmente|cada semestre", Kind.ADVERB, 6 * words.MONTH),
    ("anual|anualmente", Kind.ADVERB, words.YEAR),
    *(
        (
            f"{unit} por medio|{unit} de por medio|{plural}|"
            f"{one} {unit} si y {other} no|{one} {unit} si, {other} no",
            Kind.EVERY_OTHER,
            length,
        )
        for one, unit, other, plural, length in _ALTERNATING
    ),
    *(
        (f"{unit} si{joint} {unit} no|{one} {unit} si{joint} {one} {unit} no", Kind.EVERY_OTHER, length)
        for one, unit, _, _, length in _ALTERNATING
        for joint in ("", ",", " y")
    ),
    ("una vez|una sola vez", Kind.TIMES_PER, 1),
    plain(Kind.TIMES_PER, "vez|veces"),
    *counted(
        Kind.WEEKDAY,
        0,
        "domingo|dom,lunes|lun,martes|mar,miercoles|mie|mier|mierc,jueves|jue,viernes|vie|vier,sabado|sab",
    ),
    ("domingos", Kind.WEEKDAYS, 0),
    ("sabados", Kind.WEEKDAYS, 6),
    (
        "entre semana|dias entre semana|dia entre semana|dias de semana|dia de semana",
        Kind.DAY_SET,
        words.WORKDAYS,
    ),
    ("dias de diario|l-v", Kind.DAY_SET, words.WORKDAYS),
    ("laborable|laborables|dia laborable|dias laborables", Kind.DAY_SET, words.BUSINESS_DAYS),
    ("dia habil|dias habiles|dia laboral|dias laborales", Kind.DAY_SET, words.BUSINESS_DAYS),
    ("lxv|l-x-v|l/x/v|l,x,v", Kind.DAY_SET, 0b0101010),
    ("fin de semana|fines de semana|finde|findes", Kind.DAY_SET, words.WEEKEND),
    *counted(
        Kind.MONTH_NAME,
        1,
        "enero|ene,febrero|feb,marzo|mar,abril|abr,mayo|may,junio|jun,julio|jul,agosto|ago,"
        "septiembre|setiembre|sep|sept,octubre|oct,noviembre|nov,diciembre|dic",
    ),
    ("principio|principios|inicio|inicios|comienzo|comienzos|a primero|a primeros", Kind.MONTH_EDGE, 1),
    ("fin|fines|final|finales|a ultimos", Kind.MONTH_EDGE, words.LAST),
    *counted(Kind.RELATIVE_DAY, -2, "anteayer|antier|antes de ayer,ayer,hoy,manana,pasado manana"),
    *counted(Kind.RELATIVE_NIGHT, -1, "anoche,esta noche"),
    *counted(Kind.RELATIVE_WEEK, 0, "esta semana,proxima semana|semana proxima|semana que viene"),
    *counted(Kind.RELATIVE_MONTH, 0, "este mes,proximo mes|mes proximo|mes que viene"),
    ("medianoche|media noche", Kind.NAMED_HOUR, 0),
    ("mediodia", Kind.NAMED_HOUR, 12),
    ("madrugada|de la madrugada|de madrugada", Kind.DAY_PART, PartOfDay.DAWN),
    ("manana|de la manana|por la manana|en la manana", Kind.DAY_PART, PartOfDay.MORNING_TO_NOON),
    ("del mediodia", Kind.DAY_PART, PartOfDay.MIDDAY),
    ("tarde|de la tarde|por la tarde|en la tarde", Kind.DAY_PART, PartOfDay.AFTERNOON),
    ("noche|de la noche|por la noche|en la noche", Kind.DAY_PART, PartOfDay.NIGHT),
    ("todas las madrugadas", Kind.EACH_DAY_PART, PartOfDay.DAWN),
    ("todas las mananas|por las mananas", Kind.EACH_DAY_PART, PartOfDay.MORNING_TO_NOON),
    ("todas las tardes|por las tardes", Kind.EACH_DAY_PART, PartOfDay.AFTERNOON),
    ("todas las noches|por las noches", Kind.EACH_DAY_PART, PartOfDay.NIGHT),
    plain(Kind.EVERY, "cada|todos los|todas las"),
    plain(Kind.ALL_THE, "todos los"),
    plain(Kind.PER, "al|a la|por"),
    plain(Kind.IN, "en|dentro de"),
    plain(Kind.DURING, "en|durante|solo en"),
    plain(Kind.FROM_NOW, "a partir de ahora|desde ahora|a partir de hoy|mas tarde"),
    plain(Kind.AGO_BEFORE, "hace"),
    plain(Kind.NOW, "ahora|ahora mismo"),
    plain(Kind.AT, "a|a las|a la|al|en"),
    plain(Kind.ON, "en|solo"),
    plain(Kind.ONLY, "solo"),
    plain(Kind.THE, "el|la|las"),
    plain(Kind.THE_HOUR, "la|las"),
    plain(Kind.THE_PLURAL, "los"),
    plain(Kind.OF, "de|del"),
    plain(Kind.AND, "y|e"),
    plain(Kind.FROM, "de|del|desde"),
    plain(Kind.TO, "a|a las|a la|al|hasta"),
    plain(Kind.BETWEEN, "entre"),
    plain(Kind.LATER_THAN, "despues de|despues del"),
    plain(Kind.EARLIER_THAN, "antes de|antes del"),
    plain(Kind.EXCEPT, "excepto|salvo|menos"),
    plain(Kind.THIS, "este|esta"),
    plain(Kind.NEXT, "proximo|proxima|que viene"),
    plain(Kind.PREVIOUS, "pasado"),
    plain(Kind.PLUS, "y|con"),
    plain(Kind.BEFORE, "para las|para la"),
    plain(Kind.MINUS, "menos"),
    plain(Kind.SHARP, "en punto"),
    plain(Kind.ON_THE_HOUR, "en punto"),
]

HINTS = {
    "quincenal|quincenalmente|quincena|bimensual|bisemanal": (
        'can mean two things. Write "cada 2 semanas" or "el 1 y el 15 de cada mes".'
    ),
    "mediados|mitad": 'names no exact day. Give one, as in "el 15 de cada mes".',
    "festivo|festivos|feriado|feriados|fiestas|navidad": words.USE_HOLIDAYS,
    "partir|empezando|comenzando|iniciando|empieza": words.USE_STARTS,
    "terminando|finalizando|acabando|termina": words.USE_ENDS,
    "maximo|repeticiones": words.USE_MAX_RUNS,
    "omitiendo|saltando": words.USE_SKIP_DATES,
    "nunca|jamas|ninguno|manualmente": words.USE_MANUAL,
    "cuando|si": "is a condition that a clock cannot know. Put it in a precheck.",
    "sobre|hacia|alrededor|aproximadamente|unos|unas": 'is not exact. Write "a las 9" or "en 2 horas", say.',
}
