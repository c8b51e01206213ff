"""Public data sets that are recognised by their shape, so that they need no options."""

import polars as pl

from motewatch.records import column_key
from motewatch.tables.part import Part

WSN_DS_COLUMNS = (
    "id", "Time", "Is_CH", "who CH", "Dist_To_CH", "ADV_S", "ADV_R", "JOIN_S", "JOIN_R", "SCH_S", "SCH_R",
    "Rank", "DATA_S", "DATA_R", "Data_Sent_To_BS", "dist_CH_To_BS", "send_code", "Expaned Energy",
    "Attack type",
)  # fmt: skip
WSN_DS_LABEL = "Attack type"
WSN_DS_IDENTIFIERS = ("id", "Time", "who CH")
WSN_DS_FEATURES = tuple(name for name in WSN_DS_COLUMNS[:-1] if name not in WSN_DS_IDENTIFIERS)

KDD_FEATURES = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment",
    "urgent", "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted",
    "num_root", "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds", "is_host_login",
    "is_guest_login", "count", "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate",
    "srv_rerror_rate", "same_srv_rate", "diff_srv_rate", "srv_diff_host_rate", "dst_host_count",
    "dst_host_srv_count", "dst_host_same_srv_rate", "dst_host_diff_srv_rate", "dst_host_same_src_port_rate",
    "dst_host_srv_diff_host_rate", "dst_host_serror_rate", "dst_host_srv_serror_rate",
    "dst_host_rerror_rate", "dst_host_srv_rerror_rate",
)  # fmt: skip
KDD_ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
KDD_CATEGORIES = {name: category for category, names in KDD_ATTACKS.items() for name in names.split()}

INTEL_LAB_COLUMNS = ("date", "time", "epoch", "moteid", "temperature", "humidity", "light", "voltage")

LABEL_NAMES = ("label", "Attack type", "class", "target", "labels", "category", "attack", "y")


def recognise(part: Part) -> str | None:
    """Return "wsn-ds", "kdd" or None, and give a known set's columns their usual names."""
    if not part.has_header:
        _name_headerless(part)
    names = {column_key(name): name for name in part.frame.columns}
    label = next((names[column_key(name)] for name in LABEL_NAMES if column_key(name) in names), None)
    if all(column_key(name) in names for name in WSN_DS_FEATURES):
        usual = {names[column_key(name)]: name for name in WSN_DS_COLUMNS if column_key(name) in names}
        part.frame = part.frame.rename(
            usual | ({label: WSN_DS_LABEL} if label and "attacktype" not in names else {})
        )
        return "wsn-ds"
    if all(column_key(name) in names for name in KDD_FEATURES):
        part.frame = part.frame.rename({names[column_key(name)]: name for name in KDD_FEATURES})
        if label and part.frame[label].dtype == pl.String and (names.get("attack") in (None, label)):
            _categorise_attacks(part, label)
        return "kdd"
    return None


def _name_headerless(part: Part) -> None:
    frame = part.frame
    first = [str(cell).lower() for cell in frame.row(0)]
    if 41 <= frame.width <= 43 and first[1] in ("tcp", "udp", "icmp"):
        frame.columns = [*KDD_FEATURES, "label", "difficulty"][: frame.width]
    elif frame.width == 8 and first[0].startswith("2004-") and first[1].count(":") == 2:
        frame.columns = list(INTEL_LAB_COLUMNS)
    else:
        return
    part.has_header = True


def _categorise_attacks(part: Part, label: str) -> None:
    """`label` becomes one of five categories, and `attack` keeps the name. Other names stay as they are."""
    distinct = part.frame[label].unique().drop_nulls()
    attacks = distinct.str.to_lowercase().str.strip_chars_end(".")
    part.frame = part.frame.drop(label).with_columns(
        label=part.frame[label].replace(distinct, attacks.replace(KDD_CATEGORIES)),
        attack=part.frame[label].replace(distinct, attacks),
    )
