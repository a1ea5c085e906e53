//! The display names of enum values and document kinds.

use crate::{
    Books, DateOrder, DecimalMark, Difference, Role, Table,
    domain::{audit::AuditAction, fleet::Condition, flow::FlowState, token::Scope, verdict::StoredOutcome},
    rules::Cause,
};

pub(super) trait Labeled: Copy {
    /// In Chinese and in English.
    fn get_label(self) -> (&'static str, &'static str);

    /// The stored form and the label of every variant, for a select element.
    fn list_choices() -> Vec<(&'static str, (&'static str, &'static str))>;
}

pub(super) const KINDS: [(&str, (&str, &str)); 7] = [
    ("stock.issue", ("出库", "Issue")),
    ("stock.return", ("退库", "Return")),
    ("stock.receipt", ("入库", "Receipt")),
    ("attendance.checkin", ("签到", "Check-in")),
    ("attendance.makeup", ("补签", "Make-up")),
    ("attendance.void", ("作废签到", "Check-in void")),
    ("attendance.refund", ("退还多扣课时", "Refund of a doubled lesson")),
];

/// The label of a table's column, or of a field in the audit log.
pub(super) fn find_field_label(field: &str) -> Option<(&'static str, &'static str)> {
    Some(match field {
        "sku" => ("商品编码", "SKU"),
        "name" => ("名称", "Name"),
        "price" => ("单价", "Price"),
        "qty" => ("数量", "Quantity"),
        "stock" => ("库存", "Stock"),
        "shortfall" => ("差异数量", "Shortfall"),
        "barcodes" => ("条码", "Barcodes"),
        "studentId" => ("学员编号", "Pupil ID"),
        "lessonId" => ("课次", "Lesson"),
        "campus" => ("校区", "Campus"),
        "remaining" => ("剩余课时", "Lessons left"),
        "date" => ("日期", "Date"),
        "class" => ("班级", "Class"),
        "classes" => ("班级", "Classes"),
        "start" => ("开始", "Start"),
        "end" => ("结束", "End"),
        "state" => ("状态", "State"),
        "docNo" => ("单号", "Number"),
        "reason" => ("原因", "Reason"),
        "role" => ("角色", "Role"),
        "grantedRows" => ("授权范围", "Granted rows"),
        "addedRows" => ("新增行数", "Rows added"),
        "changedRows" => ("修改行数", "Rows changed"),
        "deletedRows" => ("删除行数", "Rows deleted"),
        _ => return None,
    })
}

pub(super) fn list_column_labels(table: Table) -> Vec<(&'static str, &'static str)> {
    let columns = table.get_columns().iter();
    let labels = columns.map(|column| match (table, column.header) {
        (Table::LessonPacks, "name") => (column.header_zh, "Name"),
        _ => find_field_label(column.header).unwrap_or((column.header_zh, column.header)),
    });
    labels.collect()
}

macro_rules! labels {
    ($($type:ty { $($variant:ident => $zh:literal, $en:literal;)+ })+) => {
        $(impl Labeled for $type {
            fn get_label(self) -> (&'static str, &'static str) {
                match self { $(Self::$variant => ($zh, $en),)+ }
            }

            fn list_choices() -> Vec<(&'static str, (&'static str, &'static str))> {
                Self::ALL.iter().map(|variant| (variant.as_str(), variant.get_label())).collect()
            }
        })+
    };
}

labels! {
    Role {
        Viewer => "查看者", "Viewer";
        Lead => "组长", "Team lead";
        Supervisor => "主管", "Supervisor";
        Admin => "管理员", "Administrator";
    }
    Condition {
        ConcurrentInstalls => "两台设备同一编号", "Two installs on one id";
        ReinstalledWithBacklog => "重装前有未上传单据", "Reinstalled with documents waiting";
        SilentWithBacklog => "失联且有积压", "Silent with a backlog";
        HighBacklog => "积压过多", "Backlog high";
        InReview => "有单据待处理", "Documents in review";
        SilentForDay => "超过一天未联系", "Silent for over a day";
        WrongClock => "时钟不准", "Clock wrong";
        NeverSeen => "尚未联系", "Never seen";
        Healthy => "正常", "OK";
        Revoked => "已吊销", "Revoked";
    }
    DecimalMark {
        Dot => "点：1,250.5", "Point: 1,250.5";
        Comma => "逗号：1.250,5", "Comma: 1.250,5";
    }
    DateOrder {
        DayFirst => "日/月/年", "Day/month/year";
        MonthFirst => "月/日/年", "Month/day/year";
        YearFirst => "年/月/日", "Year/month/day";
    }
    Scope {
        Terminal => "终端", "Terminal";
        Feed => "对接系统", "Feed reader";
    }
    StoredOutcome {
        Applied => "已入账", "Applied";
        Rejected => "已驳回", "Rejected";
        Held => "待确认", "Held";
    }
    Cause {
        Clash => "单号冲突", "Number clash";
        Shortage => "余量不足", "Shortage";
        Conflict => "前后矛盾", "Conflict";
        Approval => "待审批", "Approval";
    }
    FlowState {
        Pending => "待确认", "Pending";
        Confirmed => "已签到", "Confirmed";
        MadeUp => "已补签", "Made up";
        Voided => "已作废", "Voided";
    }
    Books {
        Ours => "本系统课消", "Our ledger";
        Site => "导入的课消", "Imported ledger";
    }
    Difference {
        MissingDeduction => "漏扣课时", "Deduction missing";
        MissingCheckIn => "缺少签到", "Check-in missing";
        Doubled => "重复扣课", "Doubled";
    }
    Table {
        Items => "商品与库存", "Items and stock";
        LessonPacks => "课时包", "Lesson packs";
        Timetable => "课表", "Timetable";
        Consumption => "机构自己的课消", "The site's own consumption";
        LessonFlows => "签到流水", "Lesson flows";
        StockDiscrepancies => "库存差异", "Stock discrepancies";
    }
    AuditAction {
        Enroll => "发放令牌", "Issued a token";
        Revoke => "吊销令牌", "Revoked tokens";
        Apply => "确认入账", "Applied";
        Adjust => "调整后入账", "Adjusted and applied";
        Discrepancy => "记为库存差异", "Recorded a discrepancy";
        ApplyNegative => "入账，允许负库存", "Applied, allowing negative stock";
        ApplyCounted => "入账，盘点已包含", "Applied as already counted";
        Reject => "驳回", "Rejected";
        Reopen => "终端再次提交，重新挂起", "Resubmitted, and held again";
        Escalate => "转主管", "Escalated";
        Submit => "在控制台开单", "Submitted from the console";
        Reconcile => "对账", "Reconciled";
        Import => "导入", "Imported";
        UndoImport => "撤销导入", "Undid an import";
        Export => "导出", "Exported";
        ImportCatalog => "导入目录", "Imported a catalog";
        DeleteCatalogRows => "删除目录行", "Deleted catalog rows";
        DeleteCatalog => "删除目录", "Deleted a catalog";
        GrantCatalog => "授权目录", "Granted a catalog";
        RevokeCatalog => "撤销目录授权", "Revoked a catalog";
        SignIn => "登录", "Signed in";
        SignOut => "退出", "Signed out";
        SetUser => "添加或重置用户", "Added or reset a user";
        AddUser => "添加用户", "Added a user";
        ResetPassword => "重置密码", "Reset a password";
        ChangeRole => "修改角色", "Changed a role";
        RemoveUser => "删除用户", "Removed a user";
        ChangePassword => "修改密码", "Changed password";
    }
}
