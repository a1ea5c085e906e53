//! Importing and granting catalogs, on the command line and in the console.

use stowline_server::Role;

use crate::support::*;

on_both_databases!(commands_import_grant_and_delete, console_imports_grants_and_deletes);

const CUSTOMERS: &str = "code,region\nC1,East\nC2,<West>\n";

async fn commands_import_grant_and_delete(database: TestDatabase) {
    let file = database.get_temp_path("customers.csv");
    std::fs::write(&file, CUSTOMERS).unwrap();
    let import = ["import-catalog", "customers", file.to_str().unwrap(), "--key", "code"];
    let assert_stderr = |args: &[&str], is_success: bool, expected: &str| {
        let output = database.try_run(args);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() == is_success && stderr.contains(expected), "{stderr}");
    };

    assert_stderr(&import[..3], false, "--key COLUMN");
    assert_eq!(database.run(&import), "imported into customers: 2 added, 0 changed, 0 deleted\n");
    assert_stderr(
        &["grant-catalog", "WH1", "custmers"],
        false,
        "the catalogs are items, rosters, timetable, customers",
    );
    let create_grant = |condition| ["grant-catalog", "WH1", "customers", "--where", condition];
    assert_stderr(&create_grant("region"), false, "must be FIELD=VALUE");
    assert_stderr(&create_grant("campus=East"), false, "has the field campus: its fields are code, region");
    assert_stderr(&create_grant("region=east"), true, "no row of customers has region=east");
    assert_stderr(&create_grant("region=East"), true, "000WH1 is not enrolled");
    database.run(&["grant-catalog", "WH1", "rosters", "--where", "campus=East"]);
    assert_eq!(
        database.run(&["catalog-grants"]),
        "000WH1\tcustomers\tregion=East\t1\n000WH1\trosters\tcampus=East\t0\n"
    );

    assert_stderr(&["delete-catalog-rows", "customers", "C1", "C9"], false, "has no row \"C9\"");
    database.run(&["delete-catalog-rows", "customers", "C2"]);
    assert!(database.run(&["catalogs"]).ends_with("timetable\tid\t0\ncustomers\tcode\t1\n"));
    database.run(&["revoke-catalog", "WH1", "rosters"]);
    assert_stderr(&["revoke-catalog", "WH1", "rosters"], false, "has no grant");
    database.run(&["delete-catalog", "customers"]);
    assert_eq!(database.run(&["catalog-grants"]), "");
}

async fn console_imports_grants_and_deletes(database: TestDatabase) {
    let site = Site::open(database).await;
    let mut copy = CatalogCopy::new(&site.enroll_terminal("WH1").await, "客户");
    let mut admin = site.sign_in_as(Role::Admin).await;

    let fields = [("catalog", "客户"), ("key", "code")];
    let preview = admin.upload_to("/console/catalogs", &fields, CUSTOMERS.as_bytes()).await;
    assert_eq!(preview.list_column("region"), ["East", "&lt;West&gt;"]);
    copy.send_request(&site).await.assert(404, "no catalog 客户");
    let path = admin.page.split('?').next().unwrap().to_owned();
    let rows = admin.submit(&path, &[]).await;
    rows.assert_done("Rows added: 2");
    assert_eq!(rows.list_column("Key"), ["C1", "C2"]);

    admin.get("/console/catalogs/grants").await;
    let create_grant = |conditions| [("terminal", "wh1"), ("catalog", "客户"), ("conditions", conditions)];
    admin.submit("/console/catalogs/grants", &create_grant("area=East")).await.assert_not_done("the field area");
    let grants = admin.submit("/console/catalogs/grants", &create_grant("region=East\r\nregion=North\r\n")).await;
    assert_eq!(grants.list_column("Condition"), ["region=East|North"]);
    copy.refresh(&site).await;
    assert_eq!(copy.list_keys(), ["C1"]);

    admin
        .submit("/console/catalogs/rows", &[("catalog", "客户"), ("key", "C1")])
        .await
        .assert_done("Deleted the row C1");
    assert_eq!(copy.refresh(&site).await.deleted_keys, ["C1"]);
    admin.submit("/console/catalogs/grants/revoke", &create_grant("")[..2]).await.assert_done("Revoked 客户");
    copy.send_request(&site).await.assert(410, "not granted");
    let catalogs = admin.submit("/console/catalogs/delete", &fields[..1]).await;
    assert_eq!(catalogs.list_column("Catalog"), ["items", "rosters", "timetable"]);

    let audit = admin.get("/console/audit").await;
    let expected =
        ["Deleted a catalog", "Revoked a catalog", "Deleted catalog rows", "Granted a catalog", "Imported a catalog"];
    assert_eq!(audit.list_column("Did")[..5], expected);
    audit.assert(200, "Granted rows: <ins>region=East|North</ins>");
}
