//! The tables that can be imported and exported, and their columns.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use self::CellFormat::{Barcodes, Count, Date, Id, List, Price, Quantity, Text, Time};
use super::macros::text_enum;

text_enum! {
    /// A table that can be exported as CSV. The first four can be imported too.
    pub enum Table {
        /// `sku,name,price,qty`, and optionally `barcodes`
        Items = "items",
        /// `studentId,campus,remaining`, and optionally `name` and `classes`
        LessonPacks = "lesson-packs",
        /// `lessonId,date,campus,class,start,end`
        Timetable = "timetable",
        /// `lessonId,studentId,date,campus`: a row for each lesson that the site's own ledger has deducted.
        Consumption = "consumption",
        /// `lessonId,studentId,date,campus,state,docNo`
        LessonFlows = "lesson-flows",
        /// `docNo,sku,shortfall`
        StockDiscrepancies = "stock-discrepancies",
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CellFormat {
    Id,
    Text,
    Price,
    Quantity,
    Count,
    Date,
    Time,
    /// Any number of values, as [`join_list`] writes them.
    List,
    /// A list whose values a spreadsheet may have altered.
    Barcodes,
}

/// The values in a cell, under any usual separator.
pub(crate) fn split_list(cell: &str) -> impl Iterator<Item = &str> {
    cell.split([';', '；', ',', '，', '、', '|', '\n']).map(str::trim).filter(|value| !value.is_empty())
}

/// The stored form of a list, without repeated values.
pub(crate) fn join_list<'a>(values: impl Iterator<Item = &'a str>) -> String {
    let mut seen_values = HashSet::new();
    Vec::from_iter(values.filter(|&value| seen_values.insert(value))).join(";")
}

pub(crate) struct Column<'a> {
    pub(crate) header: &'a str,
    /// Accepted instead of `header`.
    pub(crate) header_zh: &'a str,
    /// Accepted if the file has neither header. In lower case, without spaces or punctuation.
    pub(crate) aliases: &'static [&'static str],
    pub(crate) format: CellFormat,
    /// Whether a new row may lack it. Optional columns come last, and an export omits them while they are all empty.
    pub(crate) is_optional: bool,
}

impl<'a> Column<'a> {
    pub(crate) const fn new(header: &'a str, header_zh: &'a str, format: CellFormat) -> Self {
        Self { header, header_zh, aliases: &[], format, is_optional: false }
    }

    const fn into_optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    const fn with_aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }
}

const SKU: Column<'_> = Column::new("sku", "商品编码", Id).with_aliases(&[
    "skucode",
    "skuid",
    "itemcode",
    "itemno",
    "itemid",
    "productcode",
    "productid",
    "sku编码",
    "商品编号",
    "商品代码",
    "货号",
    "编码",
    "物料编码",
    "产品编码",
    "存货编码",
    "商品編碼",
]);
const NAME: Column<'_> = Column::new("name", "名称", Text).with_aliases(&[
    "itemname",
    "productname",
    "商品名称",
    "商品名",
    "品名",
    "物料名称",
    "产品名称",
    "存货名称",
    "名稱",
    "商品名稱",
]);
const PRICE: Column<'_> =
    Column::new("price", "单价", Price).with_aliases(&["unitprice", "价格", "售价", "商品单价", "销售单价", "單價"]);
const QTY: Column<'_> = Column::new("qty", "数量", Quantity).with_aliases(&[
    "quantity",
    "stock",
    "onhand",
    "库存",
    "库存数量",
    "现有库存",
    "盘点数量",
    "实盘数量",
    "數量",
]);
const LESSON: Column<'_> = Column::new("lessonId", "课次编号", Id).with_aliases(&[
    "lesson",
    "lessonno",
    "课次",
    "课次id",
    "课程编号",
    "課次編號",
]);
const STUDENT: Column<'_> = Column::new("studentId", "学员编号", Id).with_aliases(&[
    "studentno",
    "pupilid",
    "学号",
    "学员id",
    "学生编号",
    "學員編號",
]);
const REMAINING: Column<'_> = Column::new("remaining", "剩余课时", Count).with_aliases(&[
    "remaininglessons",
    "lessonsleft",
    "lessonsremaining",
    "剩余课次",
    "课时余额",
    "剩余课时数",
    "剩餘課時",
]);
const DATE: Column<'_> = Column::new("date", "日期", Date).with_aliases(&["lessondate", "上课日期"]);
const CAMPUS: Column<'_> =
    Column::new("campus", "校区", Id).with_aliases(&["校区名称", "所属校区", "上课校区", "校區"]);
const CLASS: Column<'_> = Column::new("class", "班级", Text).with_aliases(&["classname", "班级名称", "班級"]);
const START: Column<'_> =
    Column::new("start", "开始", Time).with_aliases(&["starttime", "starts", "开始时间", "上课时间", "開始"]);
const END: Column<'_> =
    Column::new("end", "结束", Time).with_aliases(&["endtime", "ends", "结束时间", "下课时间", "結束"]);
const DOC_NO: Column<'_> = Column::new("docNo", "单号", Id);
const BARCODES: Column<'_> = Column::new("barcodes", "条码", Barcodes).into_optional().with_aliases(&[
    "barcode",
    "ean",
    "ean13",
    "upc",
    "gtin",
    "条形码",
    "商品条码",
    "商品条形码",
    "国际条码",
    "條碼",
    "條形碼",
    "商品條碼",
]);
const STUDENT_NAME: Column<'_> = Column::new("name", "姓名", Text).into_optional().with_aliases(&[
    "studentname",
    "pupilname",
    "学员姓名",
    "学生姓名",
    "學員姓名",
]);
const CLASSES: Column<'_> = Column::new("classes", "班级", List).into_optional().with_aliases(&[
    "class",
    "classname",
    "班级名称",
    "所在班级",
    "班級",
]);

const ITEMS: &[Column<'_>] = &[SKU, NAME, PRICE, QTY, BARCODES];
const LESSON_PACKS: &[Column<'_>] = &[STUDENT, CAMPUS, REMAINING, STUDENT_NAME, CLASSES];
const TIMETABLE: &[Column<'_>] = &[LESSON, DATE, CAMPUS, CLASS, START, END];
const CONSUMPTION: &[Column<'_>] = &[LESSON, STUDENT, DATE, CAMPUS];
const LESSON_FLOWS: &[Column<'_>] = &[LESSON, STUDENT, DATE, CAMPUS, Column::new("state", "状态", Text), DOC_NO];
const STOCK_DISCREPANCIES: &[Column<'_>] = &[DOC_NO, SKU, Column::new("shortfall", "差异数量", Quantity)];

impl Table {
    pub(crate) fn get_columns(self) -> &'static [Column<'static>] {
        match self {
            Self::Items => ITEMS,
            Self::LessonPacks => LESSON_PACKS,
            Self::Timetable => TIMETABLE,
            Self::Consumption => CONSUMPTION,
            Self::LessonFlows => LESSON_FLOWS,
            Self::StockDiscrepancies => STOCK_DISCREPANCIES,
        }
    }

    pub(crate) fn is_importable(self) -> bool {
        !matches!(self, Self::LessonFlows | Self::StockDiscrepancies)
    }

    /// The index of the column that documents change. Only such a table accepts a file with some of its columns.
    pub(crate) fn get_balance_index(self) -> Option<usize> {
        matches!(self, Self::Items | Self::LessonPacks).then(|| self.count_required_columns() - 1)
    }

    pub(crate) fn count_required_columns(self) -> usize {
        self.get_columns().iter().filter(|column| !column.is_optional).count()
    }

    pub(crate) fn find_column_index(self, header: &str) -> Option<usize> {
        self.get_columns().iter().position(|column| column.header == header)
    }

    /// The names of its columns, in order.
    pub fn get_headers(self) -> Vec<&'static str> {
        self.get_columns().iter().map(|column| column.header).collect()
    }
}

/// The rows of a file that was exported or imported.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TableSnapshot {
    pub(crate) is_export: bool,
    /// A cell is `None` if the file lacks its column.
    pub(crate) rows: Vec<Vec<Option<String>>>,
}
