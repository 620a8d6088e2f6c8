//! Tables as other programs write them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, TimestampSecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use parquet::file::metadata::ParquetMetaDataReader;
use serde_json::json;

use super::{assert_rows, fixture, with_table};
use crate::common::{SMALL, Sandbox};

#[test]
fn every_writer_type_and_compression_gives_one_answer() {
    let sandbox = Sandbox::new();
    let mut answers = Vec::new();
    for file in std::fs::read_dir(fixture("writers")).unwrap() {
        let file = file.unwrap().path();
        println!("{}", file.display());
        sandbox.write("t", std::fs::read(file).unwrap());
        let commands = ["stats t --metric loss --where rate<=0.1", "compare t --metric loss --between rate=0.1,0.5"];
        answers.push(commands.map(|command| sandbox.json(command)));
    }
    // Row k has a loss of (k² + 3)/4, and adam at 0.1 has the rows 0, 4 and 8.
    assert_rows(&answers[0][0], &json!([{"optimiser": "adam", "mean": 89.0 / 12.0}, {"optimiser": "sgd", "n": 3}]));
    assert_eq!(answers.len(), 10);
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:#?}");
}

#[test]
fn csv_as_people_save_it_gives_one_answer() {
    let clean = "seed,burst_len,fast,loss\n0,0,true,1.5\n1,0,true,2.25\n0,4,false,\n1,4,false,1000.5\n";
    let forms = [
        ("R's write.csv", "\"\",\"seed\",\"burst_len\",\"fast\",\"loss\"\n\"1\",0,0,TRUE,1.5\n\"2\",1,0,TRUE,2.25\n\"3\",0,4,FALSE,NA\n\"4\",1,4,FALSE,1000.5\n".to_owned()),
        ("R's write.table", "\"seed\"\t\"burst_len\"\t\"fast\"\t\"loss\"\n\"1\"\t0\t0\tTRUE\t1.5\n\"2\"\t1\t0\tTRUE\t2.25\n\"3\"\t0\t4\tFALSE\tNA\n\"4\"\t1\t4\tFALSE\t1000.5\n".to_owned()),
        ("pandas", ",seed,burst_len,fast,loss\n0,0,0.0,True,1.5\n1,1,0.0,True,2.25\n2,0,4.0,False,\n3,1,4.0,False,1.0005e3\n".to_owned()),
        ("a BOM and CRLF", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("decimal commas", clean.replace(',', ";").replace('.', ",")),
        ("padded numbers", clean.replace("1,4,", "1,4.0,").replace("1.5", "1.500")),
        ("a separator line", format!("sep=;\n{}", clean.replace(',', ";"))),
        ("a title and empty rows", format!("My sweep,,,\n,,,\n{}\n,,,\n", clean.replace("\n0,4", "\n,,,\n0,4"))),
        ("words and errors", clean.replace(",0,true", ",iid,true").replace("false,\n", "false,#DIV/0!\n")),
        ("two files in one", clean.replace("\n0,4", "\nseed,burst_len,fast,loss\n0,4")),
        ("another case, and spaces", clean.replace("seed", "Seed").replace("loss", "LOSS").replace(',', " , ")),
    ];
    let answer = |csv: &str| with_table(csv).json("stats t.csv --metric loss --by L,fast");
    assert_rows(
        &answer(clean),
        &json!([{"burst_len": 0, "fast": true, "mean": 1.875}, {"mean": 1000.5, "missing": 1}]),
    );
    for (form, csv) in forms {
        assert_eq!(answer(&csv), answer(clean), "{form}");
    }
}

#[test]
fn a_file_that_cannot_be_trusted_gets_its_cause() {
    let cases: [(&[u8], &[&str]); 13] = [
        (b"", &["no header line"]),
        (b"seed,y\n", &["no rows"]),
        (b"run,y\n0,1\n", &["no `seed` column", "--unit"]),
        (b"seed,y,y\n0,1,2\n", &["two columns named `y`"]),
        (b"seed,a,y\n0,1,1\n1,1\n", &["line 3"]),
        (b"seed;y\n0;1,234\n1;2\n", &["`1,234`"]),
        (b"seed;a;y\n0;0,5;2\n1;0,5;1.234\n", &["`1.234`", "thousands"]),
        (b"seed;y\n0;950\n1;1.025\n", &["`1.025`", "thousands"]),
        (b"seed\ty\n0\t950\n1\t1.020\n", &["`1.020`", "thousands"]),
        (b"seed;y\n0;0,5\n1;1.234,5\n", &["`1.234,5`"]),
        (b"seed,y\n0,1\n1,2\nTotal,3\n", &["`Total`"]),
        (b"\xff\xfes\0e\0", &["UTF-8"]),
        (b"PAR1 and no more", &["not a whole Parquet file"]),
    ];
    for (bytes, words) in cases {
        Sandbox::new().write("t.csv", bytes).fails("stats t.csv --metric y --by none", 2, words);
    }
}

#[test]
fn parameters_are_inferred_or_asked_for() {
    // `won` repeats from seed to seed, but is not needed to tell rows apart.
    let sandbox =
        with_table("won,y,run,lr\n1,0.3,0,0.1\n1,0.4,0,0.2\n0,0.5,1,0.1\n1,0.6,1,0.2\n1,0.7,2,0.1\n0,0.8,2,0.2\n");
    assert_rows(
        &sandbox.json("stats t.csv --metric y --unit run"),
        &json!([{"lr": 0.1, "mean": 0.5}, {"lr": 0.2, "mean": 0.6}]),
    );
    let zipped = with_table("seed,size,name,y\n0,1,a,1.5\n0,2,b,2.5\n1,1,a,3.5\n1,2,b,4.5\n");
    assert_rows(&zipped.json("stats t.csv --metric y"), &json!([{"size": 1, "name": "a"}, {"size": 2, "name": "b"}]));
    let unique_seeds = with_table("seed,lr,y\n0,0.1,1\n1,0.1,2\n2,0.2,3\n3,0.2,4\n");
    unique_seeds.fails("stats t.csv --metric y", 2, &["lr", "--by"]);
}

#[test]
fn results_saved_as_csv_give_the_same_answers() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&format!("{SMALL}seed = [0, 1, 2]\nepochs = 1\nepisodes = 4\nwind_amp = [0, 2]\nper = [0.3, 0.9]\nburst_len = [\"iid\", 2]\nperiod = [1, 2, 4]\n"), "out");
    let mut csv = Vec::new();
    wmsweep_analysis::output::Output::new(rows.0).write(wmsweep_analysis::output::Format::Csv, &mut csv).unwrap();
    sandbox.write("t.csv", csv);
    for command in [
        "stats {} --metric est_nmse",
        "stats {} --metric est_nmse/per --by T",
        "compare {} --metric mean_dist --between burst_len=iid,2",
        "fit {} --y mean_age --x period",
        "best {} --metric est_nmse --over wind_amp",
        "correlate {} --x est_nmse --y mean_dist",
    ] {
        assert_eq!(
            sandbox.ok(&command.replace("{}", "t.csv")).stdout,
            sandbox.ok(&command.replace("{}", "out")).stdout
        );
        assert_eq!(sandbox.json(&command.replace("{}", "t.csv")), sandbox.json(&command.replace("{}", "out")));
    }
}

#[test]
fn only_the_columns_that_are_needed_are_read() {
    let mut bytes = std::fs::read(fixture("curves.parquet")).unwrap();
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    let sandbox = Sandbox::new();
    let whole = sandbox.write("t", &bytes).json("stats t --metric y --by case");
    for chunk in
        metadata.row_group(0).columns().iter().filter(|chunk| ["x", "z"].contains(&chunk.column_descr().name()))
    {
        let (start, length) = chunk.byte_range();
        bytes[start as usize..][..length as usize].fill(0xff);
    }
    assert_eq!(sandbox.write("t", &bytes).json("stats t --metric y --by case"), whole);
    sandbox.fails("stats t --metric z --by case", 2, &["column `z` is damaged"]);
}

#[test]
fn text_stays_text() {
    let sandbox = with_table("seed,name,y\n0,=1+1,-1\n0,\"a,\"\"b\"\"\nc\",2\n0,\x1b[2J,3\n");
    let csv = sandbox.ok("stats t.csv --metric y --by name --format csv --per-seed again.csv").stdout;
    assert!(csv.contains("\n'=1+1,1,-1.0,") && csv.contains("\n\"a,\"\"b\"\"\nc\",1,"), "{csv}");
    assert!(!sandbox.ok("stats t.csv --metric y --by name").stdout.contains('\x1b'));
    assert_eq!(sandbox.json("stats again.csv --metric y --by name"), sandbox.json("stats t.csv --metric y --by name"));
}

#[test]
fn names_that_spell_one_number_are_not_merged() {
    for [a, b] in [["3.1", "3.10"], ["7", "007"]] {
        let sandbox = with_table(&format!("seed,version,y\n0,{a},1\n0,{b},2\n1,{a},3\n1,{b},4\n"));
        for by in ["", "--by version"] {
            sandbox.fails(&format!("stats t.csv --metric y {by}"), 2, &[&format!("both `{a}` and `{b}`")]);
        }
    }
    // In a metric, they are one number.
    let sandbox = with_table("seed,k,y,z\n0,1,0.5,0.1\n0,2,0.50,0.10\n1,1,1.5,0.2\n1,2,2.5,0.3\n");
    assert_rows(&sandbox.json("stats t.csv --metric y"), &json!([{"k": 1, "mean": 1}, {"k": 2, "mean": 1.5}]));
}

#[test]
fn a_column_of_times_in_a_zone_is_read() {
    let seconds = TimestampSecondArray::from(vec![0, 60, 0, 60]);
    let times = cast(&seconds, &DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))).unwrap();
    let whole = |values: [i64; 4]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("seed", whole([0, 0, 1, 1])), ("at", times), ("y", whole([1, 2, 3, 6]))]);
    let sandbox = Sandbox::new();
    sandbox.write("t.parquet", wmsweep_analysis::parquet_bytes(&batch.unwrap(), "mine").unwrap());
    let expected = json!([{"at": "1970-01-01T00:00:00", "mean": 2}, {"at": "1970-01-01T00:01:00", "mean": 4}]);
    assert_rows(&sandbox.json("stats t.parquet --metric y"), &expected);
}

#[test]
fn another_programs_statuses_drop_only_known_failures() {
    let sandbox = with_table("seed,status,y\n0,finished,1\n1,finished,3\n2,Diverged,90\n");
    assert_rows(&sandbox.json("stats t.csv --metric y --by none"), &json!([{"n": 2, "mean": 2, "not_ok": 1}]));
    sandbox.ok("report t.csv --by none");
    assert!(String::from_utf8(sandbox.read("t.html")).unwrap().contains("Cells to know about: 1 Diverged."));
}

#[test]
fn a_value_with_a_comma_is_quoted_in_a_list() {
    let sandbox = with_table("seed,net,y\n0,\"64,64\",2\n0,wide,6\n0,deep,7\n");
    let rows = sandbox.json("compare t.csv --metric y --by none --between net=\"64,64\",wide");
    assert_rows(&rows, &json!([{"median_ratio": 3}]));
    assert_rows(&sandbox.json("stats t.csv --metric y --by none --where net=wide,\"64,64\""), &json!([{"mean": 4}]));
}

#[test]
fn printing_many_groups_takes_hardly_more_memory_than_writing_them() {
    let settings: Vec<u32> = (0..40_000).collect();
    let sandbox = with_table(&super::table("k,m", 2, &settings, |_, k| format!("{k},{}", 1.0 / f64::from(k + 3))));
    let [csv, printed] = ["csv", "table"]
        .map(|format| sandbox.peak_megabytes(&format!("stats t.csv --metric m --by k --format {format}")));
    // A string for each cell would take over 20 MB.
    assert!(printed < csv + 10.0, "{printed} MB against {csv} MB");
}
