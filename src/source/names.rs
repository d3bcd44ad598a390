//! The names that columns usually go by.

use compact_str::CompactString;

use super::{Field, Kind};

const SRC: &str = "source from sender payer nameorig u origin orig originator fromaddress fromaccount fromid \
    fromnodeid sourceid srcid senderid senderaccount senderaccountid origacct node1 id1";
const DST: &str = "target to receiver payee namedest i v destination dest recipient beneficiary toaddress toaccount \
    toid tonodeid targetid dstid receiverid receiveraccount receiveraccountid beneacct node2 id2";
const TIMESTAMP: &str = "time ts date datetime unixts unixtime eventtime createdat blocktimestamp trantimestamp step";
const AMOUNT: &str = "amt value weight amountpaid txamount baseamt";
const NODE: &str = "id nodeid account accountid acctid address user userid";
const SHARED: &str = "device deviceid devicefingerprint card cardid cardnumber pan ipaddress";
const LABEL: &str = "anomalous isanomalous fraud isfraud islaundering issar";

/// A name without its letter case, spaces and punctuation.
pub fn simplified(name: &str) -> CompactString {
    name.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Whether a [`simplified`] name is another usual one for `field`.
pub fn is_alias(name: &str, kind: Kind, field: Field) -> bool {
    list_aliases(kind, field).any(|alias| alias == name)
}

/// Returns the other usual names of `field`, [`simplified`].
pub fn list_aliases(kind: Kind, field: Field) -> impl Iterator<Item = &'static str> {
    let aliases = match field {
        Field::Src => SRC,
        Field::Dst => DST,
        // An attribute may well be called `time`.
        Field::Timestamp if kind != Kind::Attributes => TIMESTAMP,
        Field::Amount => AMOUNT,
        Field::Node => NODE,
        Field::Label => LABEL,
        Field::Shared => SHARED,
        Field::SrcKind => "srckind",
        Field::DstKind => "dstkind",
        Field::Currency => "currencycode paymentcurrency ccy",
        Field::Declined => "isdeclined",
        Field::Reverses => "reversesid reversalof refundof",
        Field::Transaction => "transactionid eventid txid txnid",
        _ => "",
    };
    aliases.split_ascii_whitespace()
}

/// Whether a name is the field's own or another usual one.
pub fn is_usual(name: &str, kind: Kind, field: Field) -> bool {
    let name = simplified(name);
    name == field.name() || is_alias(&name, kind, field)
}

/// Whether a column of this name gives a record all that it needs of `field`. A label may name a transaction.
pub fn serves_as(name: &str, kind: Kind, field: Field) -> bool {
    is_usual(name, kind, field)
        || (kind, field) == (Kind::Label, Field::Node) && is_usual(name, kind, Field::Transaction)
}
