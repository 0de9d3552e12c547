//! `audit --against`.

use crate::support::*;

const POLICY: &str = "[limits.order]\ntool = 'process_refund'\namount = 'input.amount'\ncurrency = 'USD'\nmax = 2000
per = 'input.order_id'\nwithin = '24h'\nrelease_when = \"error.contains('declined')\"\nreason = 'No.'\n";
const AGREES: &str =
    "The file lists 2 payments. Each has a passing decision, and each decision has its payment.\n";

fn pay(repo: &Repo, order: &str, amount: Value, id: &str) {
    let input = json!({"order_id": order, "amount": amount});
    repo.complete(
        "support/process_refund",
        input,
        json!({"refund": {"id": id}}),
    );
}

fn shop() -> Repo {
    let repo = Repo::with(POLICY);
    pay(&repo, "00731", json!(1250.5), "re_1");
    pay(&repo, "A-2", json!(40), "re_2");
    repo
}

fn against(repo: &Repo, file: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    repo.write("list.csv", file);
    let mut audit = repo.command(&["audit", "--against", "list.csv"]);
    audit.args(["--id", "id", "--amount", "amount"]).args(flags);
    repo.feed(&mut audit, b"")
}

#[test]
fn a_file_agrees_however_it_was_saved() {
    let repo = shop();
    for file in [
        "id,amount\nre_1,1250.50\nre_2,40\n",
        "id,amount\n731,1250.5\nA-2,40.00",
        "\u{feff}ID,Amount\r\nre_1,\"$1,250.50\"\r\n\r\nre_2,(40.00)\r\n,\r\n",
        "sep=;\nRefunds for March;\n\nid;amount\nre_1;-1.250,50 €\nre_2;-40,00 €\nTotal;-1.290,50 €\n",
        "note\t id \tamount\r\"two\nlines\"\t=\"00731\"\t1 250.50\r\tre_2\t40\r",
    ] {
        against(&repo, file, &[]).prints(AGREES);
    }
    let wide = "\u{feff}id\tamount\r\nre_1\t1250.50\r\nre_2\t40\r\n".encode_utf16();
    against(&repo, Vec::from_iter(wide.flat_map(u16::to_le_bytes)), &[]).prints(AGREES);
}

#[test]
fn each_difference_is_named() {
    let repo = shop();
    let declined = before(
        "support/process_refund",
        json!({"order_id": "A-3", "amount": 7}),
    );
    repo.gate(&declined).passes();
    repo.gate(&failure(&declined, "declined"));
    repo.gate(&refund(2001)).denies_by("order");
    let file = "id,amount\nre_1,1250.50\nre_1,1250.50\nre_2,41\n55107,2001\nA-3,7\n";
    let found = against(&repo, file, &[]);
    assert_eq!(
        timeless(&found.stdout),
        "DIFFERENCE           WHAT\n\
         no passing decision  line 3: re_1, 1250.50\n\
         no passing decision  line 4: re_2, 41\n\
         no passing decision  line 5: 55107, 2001\n\
         paid but not counted line 6: A-3, 7; entry 5 on TIME, failed: process_refund {\"amount\":7,\"order_id\":\"A-3\"}\n\
         no payment           entry 3 on TIME, succeeded: process_refund {\"amount\":40,\"order_id\":\"A-2\"}\n"
    );
    assert_eq!(
        (found.code, found.stderr.as_str()),
        (
            1,
            "\nThe file lists 5 payments: 1 matched, and 5 differences. \
             If the file covers another period than the log, add --since and --until.\n"
        )
    );
    let json = against(&repo, file, &["--json"]).json();
    assert_eq!(json[4]["problem"], "no_payment");
    let csv = against(&repo, "id,amount\n@SUM(A1),5\n", &["--csv"]).stdout;
    assert!(
        csv.contains(r#""no_decision","2","'@SUM(A1)","5","#),
        "{csv}"
    );
}

#[test]
fn calls_in_minor_units_match_a_file_in_either() {
    let repo = Repo::with(&format!("{POLICY}units = 'minor'"));
    pay(&repo, "A-1", json!(1999), "re_1");
    pay(&repo, "A-2", json!(500), "re_2");
    against(&repo, "id,amount\nre_1,19.99\nre_2,5.00\n", &[]).prints(AGREES);
    against(&repo, "id,amount\nre_1,1999\nre_2,500\n", &[])
        .prints(&AGREES.replace("payments.", "payments, in minor units."));
    assert_eq!(
        against(&repo, "id,amount\nre_1,$1999\nre_2,$500\n", &[]).code,
        1
    );
}

#[test]
fn a_last_payment_with_no_id_is_no_total() {
    let file = "id,amount,status\nre_1,1250.50,paid\nre_2,40,paid\n,1290.50,";
    against(&shop(), file, &[]).prints(AGREES);
    let found = against(&shop(), format!("{file}paid"), &[]);
    assert!(
        found.stdout.contains("no passing decision  line 4"),
        "{found:?}"
    );
}

#[test]
fn a_file_that_cannot_be_read_in_one_way_is_refused() {
    let repo = shop();
    for (file, words) in [
        ("", "it is empty. Export it again, with its header."),
        ("PK\u{3}\u{4}", "it is a workbook. Save it as CSV."),
        (
            "id,gross\nre_1,5\n",
            "it has no column `amount`. Give --amount one of: id, gross.",
        ),
        (
            "id,amount,amount\nre_1,5,6\n",
            "it has several columns `amount`. Rename all but the one for --amount.",
        ),
        (
            "id,amount\r\nre_1,5\r\nre_2,\r\n",
            "line 3 has no amount. Fill it in, or remove the row.",
        ),
        (
            "id,amount\nre_1,1,250.50\n",
            "line 2 has more cells than the header. Put quotes around a value that holds the separator.",
        ),
        (
            "id,amount\n1.23457E+17,5\n",
            "a spreadsheet has rounded the id on line 2 to 1.23457E+17. Use the provider's own file.",
        ),
    ] {
        against(&repo, file, &[]).fails(&format!("list.csv: {words}"));
    }
}

#[test]
fn a_payment_whose_decision_was_deleted_is_named() {
    let repo = shop();
    repo.execute("DELETE FROM log WHERE id = 3");
    let found = against(&repo, "id,amount\nre_1,1250.50\nre_2,40\n", &[]);
    assert!(
        found
            .stdout
            .ends_with("WHAT\nno passing decision  line 3: re_2, 40\n")
    );
}
