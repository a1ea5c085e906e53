//! Values as locales and spreadsheets write them.

use stowline_server::{DateOrder, DecimalMark, ImportOptions, Table, UTF_8};

use crate::support::*;

/// The cells of one column after a dry run, joined by spaces.
async fn read_column(
    site: &Site,
    table: Table,
    file: impl AsRef<[u8]>,
    index: usize,
    options: ImportOptions,
) -> stowline_server::Result<String> {
    let summary =
        site.receiver.import_with(table, file.as_ref(), UTF_8, ImportOptions { dry_run: true, ..options }).await?;
    Ok(Vec::from_iter(summary.rows.iter().map(|row| row.get_cells()[index].as_str())).join(" "))
}

/// `cells` is separated by `|`. Each replaces `{}` in a copy of `row`, whose `#` becomes its index.
fn create_file(header: &str, row: &str, cells: &str) -> String {
    let rows =
        cells.split('|').enumerate().map(|(index, cell)| row.replace('#', &index.to_string()).replace("{}", cell));
    format!("{header}\n{}", Vec::from_iter(rows).join("\n"))
}

#[tokio::test]
async fn number_is_read_if_file_has_one_interpretation() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let read_prices = async |cells, decimal_mark| {
        let file = create_file("货号\t商品名称\t单价（元）\t数量*", "A#\tx\t{}\t1", cells);
        read_column(&site, Table::Items, file, 2, ImportOptions { decimal_mark, ..ImportOptions::default() }).await
    };

    for (cells, expected) in [
        ("¥7.00|￥ 1,250|8元|１２．５", "7.00 1250 8 12.5"),
        ("486,50|1.250|1 250,5 €", "486.50 1250 1250.5"),
        ("1,250|0.5|1'000|1,234,567.25", "1250 0.5 1000 1234567.25"),
        ("1.250", "1.250"),
    ] {
        assert_eq!(read_prices(cells, None).await.unwrap(), expected);
    }
    assert_refused(
        read_prices("3|1,250", None).await,
        "line 3: price \"1,250\" could be decimals or thousands, 1250 or 1.250",
    );
    assert_refused(read_prices("1,5|2.5|1.250", None).await, "line 4");
    assert_eq!(read_prices("1,250", Some(DecimalMark::Dot)).await.unwrap(), "1250");
    for invalid in ["1,25,0", "12 5", "(5)", "5%", "¥"] {
        assert_refused(read_prices(invalid, None).await, "must be a number");
    }
    assert_refused(
        read_column(&site, Table::Items, "sku,name,单价（万元）,qty\nA,x,1,1", 2, ImportOptions::default()).await,
        "单价（万元）",
    );
}

#[tokio::test]
async fn date_and_time_are_read_if_file_has_one_interpretation() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let header = "课次\t上课日期\tcampus\tclass\tStart time\tend";
    let read_dates = async |cells, date_order| {
        let file = create_file(header, "L#\t{}\tEast\t\t9:00\t10:00", cells);
        read_column(&site, Table::Timetable, file, 1, ImportOptions { date_order, ..ImportOptions::default() }).await
    };

    for date in [
        "2027/1/14 0:00",
        "14/01/2027",
        "1/14/2027 12:00:00 AM",
        "14.01.2027",
        "14 Jan 2027",
        "14-Jan-27",
        "Thursday, January 14th, 2027",
        "2027年1月14日 星期四",
        "２０２７－０１－１４",
        "20270114",
        "2027-01-14T00:00:00",
        "46401",
        "14/01/27",
    ] {
        assert_eq!(read_dates(date, None).await.unwrap(), "2027-01-14", "{date}");
    }
    assert_eq!(read_dates("04/01/2027|14/01/2027", None).await.unwrap(), "2027-01-04 2027-01-14");
    assert_eq!(read_dates("04/01/2027", Some(DateOrder::MonthFirst)).await.unwrap(), "2027-04-01");
    assert_refused(
        read_dates("04/01/2027", None).await,
        "line 2: date \"04/01/2027\" could be 2027-01-04 or 2027-04-01",
    );
    assert_refused(read_dates("14/01/2027|01/15/2027|04/01/2027", None).await, "line 4");
    assert_refused(read_dates("2027-02-30", None).await, "valid date");

    let times = create_file(
        header,
        "L#\t2027-01-04\tEast\t\t{}\t20:00",
        "13：30|1:30PM|下午1:30|13点30分|下午1点半|13.30|1899/12/30 13:30:00",
    );
    assert_eq!(
        read_column(&site, Table::Timetable, times, 4, ImportOptions::default()).await.unwrap(),
        ["13:30"; 7].join(" ")
    );
}

#[tokio::test]
async fn spreadsheet_artefact_never_creates_id() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let create_items = |cells| create_file("sku\tname\tprice\tqty", "{}\tx\t1\t1", cells);
    site.import(Table::Items, &create_items("000731|0012|1.10|A-1|05|005|110101199003071234")).await;
    let read_skus =
        async |cells| read_column(&site, Table::Items, create_items(cells), 0, ImportOptions::default()).await;

    for (cells, expected) in [
        ("=\"0012\"|731|1.1|A–1", "0012 000731 1.10 A-1"),
        ("=\"SUM\"|Cafe\u{301}\u{a0}1", "SUM Café 1"),
        ("'0012|731.0", "0012 000731"),
        ("731|000731|=\"12\"|12E3|MAR-01|B\u{200b}2", "731 000731 12 12E3 MAR-01 B2"),
    ] {
        assert_eq!(read_skus(cells).await.unwrap(), expected);
    }
    for (cells, cause) in [
        ("5", "could be 005 or 05"),
        ("110101199003071000", "has rounded"),
        ("220101199003071000", "has rounded"),
        ("1,10101E+17", "has rounded"),
        ("6.9e+12", "has rounded"),
        ("6,901,234", "formatted as a number"),
        ("2-Jan", "into a date"),
        ("1月2日", "into a date"),
        ("#REF!", "formula"),
        ("合 计", "totals"),
        ("本页合计：", "totals"),
        ("Grand Total", "totals"),
        ("Summe", "totals"),
    ] {
        assert_refused(read_skus(cells).await, cause);
    }
}

#[tokio::test]
async fn xlsx_cells_are_read_by_their_types() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let read_workbook = async |table, sheets: &[&[String]], index| {
        read_column(&site, table, create_workbook(sheets), index, ImportOptions::default()).await
    };
    let create_items = |sku: String| {
        let row = sku
            + &format_text_cells(&["冻虾仁"])
            + &format_number_cell("1.25", 0)
            + &format_number_cell("0.30000000000000004", 0);
        [format_text_cells(&["一月盘点"]), format_text_cells(&["商品编码", "名称", "单价", "数量"]), row]
    };
    let (items, cover) = (create_items(format_number_cell("731", SIX_DIGIT_STYLE)), [format_text_cells(&["说明"])]);
    for (index, expected) in ["000731", "冻虾仁", "1.25", "0.3"].into_iter().enumerate() {
        assert_eq!(read_workbook(Table::Items, &[&cover, &items], index).await.unwrap(), expected);
    }
    assert_refused(read_workbook(Table::Items, &[&items, &items], 0).await, "\"Sheet1\" and \"Sheet2\" both");
    for (sku, cause) in [
        (format_number_cell("1.10101199003071E+17", 0), "has rounded"),
        (format_number_cell("46391", DATE_STYLE), "into a date"),
        (r#"<c t="e"><v>#N/A</v></c>"#.to_owned(), "formula's error"),
    ] {
        assert_refused(read_workbook(Table::Items, &[&create_items(sku)], 0).await, cause);
    }

    let times = format_number_cell("0.9375", TIME_STYLE) + &format_number_cell("1", TIME_STYLE);
    let row = format_text_cells(&["L1"])
        + &format_number_cell("46391", DATE_STYLE)
        + &format_text_cells(&["East", "Piano"])
        + &times;
    let timetable = [format_text_cells(&Table::Timetable.get_headers()), row];
    for (index, expected) in [(1, "2027-01-04"), (4, "22:30"), (5, "00:00")] {
        assert_eq!(read_workbook(Table::Timetable, &[&timetable], index).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn oversized_or_damaged_file_is_refused() {
    let site = Site::open(TestDatabase::sqlite()).await;
    let workbook = create_workbook(&[&[format_text_cells(&["sku"])]]);
    // The unpacked size in the archive's last directory entry.
    let mut inflating = workbook.clone();
    let offset = workbook.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    inflating[offset..offset + 4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    let far_cells = vec![r#"<c r="XFD1"><v>1</v></c></row><row><c r="XFD2"><v>1</v></c>"#.to_owned(); 400];

    for (file, cause) in [
        (vec![b'x'; stowline_server::MAX_IMPORT_BYTES + 1], "limit of 15 MiB"),
        (inflating, "100 MiB once unpacked"),
        (create_workbook(&[&far_cells]), "cells: split it"),
        (workbook[..workbook.len() / 2].to_vec(), "cannot be read as an .xlsx"),
        (b"\xd0\xcf\x11\xe0 and more".to_vec(), "save it as .xlsx"),
    ] {
        assert_refused(site.receiver.import(Table::Items, &file, UTF_8).await, cause);
    }
}
