package com.example.wms.outbound;

import com.example.wms.auth.User;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestAttribute;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** Lists the items of the user's warehouse. As in RuoYi, a page past the end is the last page. */
@RestController
class ItemController {
    record Item(String sku, int stock) {}

    record TableData(int code, String msg, int total, List<Item> rows) {}

    private final JdbcClient jdbc;

    ItemController(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @GetMapping("/api/items")
    TableData listItems(
            @RequestParam(defaultValue = "1") int pageNum,
            @RequestParam(defaultValue = "10") int pageSize,
            @RequestAttribute User user) {
        int total = jdbc.sql("SELECT count(*) FROM item WHERE warehouse = ?")
                .param(user.warehouse())
                .query(Integer.class)
                .single();
        int pageIndex = Math.clamp(pageNum - 1, 0, Math.max(total - 1, 0) / pageSize);
        var rows = jdbc.sql("SELECT sku, stock FROM item WHERE warehouse = ? ORDER BY sku LIMIT ? OFFSET ?")
                .params(user.warehouse(), pageSize, pageIndex * pageSize)
                .query(Item.class)
                .list();
        return new TableData(200, "查询成功", total, rows);
    }
}
