//! `--rates`.

use std::collections::BTreeMap;

use serde_json::json;

use super::{generated, number, records};
use crate::schemas::assert_conform;
use crate::support::{Sandbox, assert_says, column};

const LOG: &str = "src,dst,timestamp,amount,currency
a,b,2024-01-01T12:00:00Z,10000,JPY
a,c,2024-01-02T00:00:00Z,10000,jpy
c,d,2024-01-02T12:00:00Z,5000,USD
";
const RATES: &str = "currency,rate,timestamp\nUSD,1,\nJPY,0.5,2024-01-02\nJPY,0.25,2024-01-01\n";

fn with_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", LOG);
    sandbox.write("table.csv", RATES);
    sandbox
}

#[test]
fn three_currencies_with_dated_rates_rank_as_the_log_converted_beforehand() {
    let sandbox = generated(Sandbox::new(), 20_000, 5);
    let (log, rates) = (sandbox.read("edges.csv"), sandbox.read("rates.csv"));
    let rates: BTreeMap<_, f64> = records(&rates).map(|it| ((it[0], &it[2][..10]), it[1].parse().unwrap())).collect();
    assert_conform(
        &Vec::from_iter(rates.iter().map(|((code, _), rate)| json!({ "currency": code, "rate": rate }))),
        "rate",
    );
    let [time, amount, id, currency, reverses] = ["timestamp", "amount", "id", "currency", "reverses"]
        .map(|name| log.lines().next().unwrap().split(',').position(|column| column == name).unwrap());
    let days: BTreeMap<_, _> = records(&log).map(|record| (record[id], &record[time][..10])).collect();
    let convert = |record: Vec<&str>| {
        // A refund is worth what it was when it was paid.
        let day = days.get(record[reverses]).unwrap_or(&days[record[id]]);
        let value = (record[amount].parse::<f64>().unwrap() * rates[&(record[currency], *day)]).to_string();
        let mut record = record.clone();
        (record[amount], record[currency]) = (&value, "");
        record.join(",") + "\n"
    };
    sandbox.write(
        "converted.csv",
        format!("{}\n{}", log.lines().next().unwrap(), String::from_iter(records(&log).map(convert))),
    );

    let options = "--labels known_labels.csv --shared device,card --shared-in-clear";
    sandbox.succeed(&format!("replay edges.csv --rates rates.csv {options} --out three"));
    sandbox.succeed(&format!("replay converted.csv {options} --out one"));
    for table in ["scores", "final.parquet"] {
        let [three, one] = ["three", "one"].map(|out| sandbox.table(&format!("{out}/{table}")));
        assert!(three.len() > 4000 && three == one, "{table}");
    }
}

#[test]
fn an_amount_is_converted_at_the_rate_in_force_and_an_unknown_currency_is_rejected() {
    let sandbox = with_files();
    let odd = "d,e,2024-01-03,1,GBP\nd,e,2023-12-31,1,JPY\nd,e,2024-01-03,1,\n";
    sandbox.write("log.csv", LOG.to_owned() + odd);
    assert_says(&sandbox.fail("replay log.csv --rates table.csv --out out"), &["unknown_currency"]);
    assert!(sandbox.table("out/events").iter().map(|row| number(&row["amount"])).eq([2500.0, 5000.0, 5000.0]));
    let rejected = sandbox.table("out/rejected");
    assert_eq!(column(&rejected, "place"), ["line 5", "line 6", "line 7"]);
    assert_says(
        &column(&rejected, "detail").concat(),
        &["\"GBP\" is not in --rates", "as early as 2023-12-31", "missing"],
    );
}

#[test]
fn several_currencies_with_no_table_are_refused_by_name() {
    let sandbox = with_files();
    sandbox.write("labels.csv", "a\n");
    for command in ["check log.csv", "replay log.csv --out out", "backtest log.csv --labels labels.csv --out out"] {
        assert_says(&sandbox.fail(command), &["log.csv", "(JPY, USD)", "--rates FILE"]);
    }
    assert!(!sandbox.path("out").exists());
    sandbox.write("yen.csv", LOG.replace("USD", "JPY"));
    sandbox.succeed("replay yen.csv --out out");
}

#[test]
fn rates_that_cannot_apply_are_refused_by_name() {
    let sandbox = with_files();
    for (rates, cause) in
        [("USD,0", "line 2"), ("USD,1\nUSD,2", "two different rates"), (",1", "currency"), ("", "bad.csv")]
    {
        sandbox.write("bad.csv", format!("currency,rate\n{rates}\n"));
        assert_says(&sandbox.fail("check log.csv --rates bad.csv"), &["bad.csv", cause]);
    }
    sandbox.write("bad.csv", "code,rate\nUSD,1\n");
    assert_says(&sandbox.fail("check log.csv --rates bad.csv"), &["bad.csv", "call its column currency"]);
    sandbox.write("bare.csv", "src,dst,amount\na,b,1\n");
    assert_says(&sandbox.fail("check bare.csv --rates table.csv"), &["bare.csv", "--columns currency="]);
}

#[test]
fn a_log_with_no_times_takes_only_rates_with_none() {
    let sandbox = with_files();
    sandbox.write("untimed.csv", "src,dst,amount,currency\na,b,8,JPY\nb,c,3,USD\n");
    assert_says(
        &sandbox.fail("check untimed.csv --rates table.csv"),
        &["untimed.csv", "no times", "one rate a currency"],
    );
    sandbox.write("fixed.csv", "currency,rate\nJPY,0.25\nUSD,1\n");
    sandbox.succeed("replay untimed.csv --rates fixed.csv --out out");
    assert_eq!(column(&sandbox.table("out/events"), "amount"), ["2.0", "3.0"]);
}
