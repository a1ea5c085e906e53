-- Records every change to `items` in `changed_items`, once the catalog exists.
-- A statement's conflict policy overrides its triggers', so they avoid a conflict.

CREATE TRIGGER items_after_insert AFTER INSERT ON items WHEN EXISTS (SELECT 1 FROM catalogs WHERE name = 'items')
BEGIN
    INSERT INTO changed_items SELECT NEW.sku WHERE NEW.sku NOT IN (SELECT sku FROM changed_items);
END;

CREATE TRIGGER items_after_update AFTER UPDATE ON items WHEN EXISTS (SELECT 1 FROM catalogs WHERE name = 'items')
BEGIN
    INSERT INTO changed_items SELECT OLD.sku WHERE OLD.sku NOT IN (SELECT sku FROM changed_items);
    INSERT INTO changed_items SELECT NEW.sku WHERE NEW.sku NOT IN (SELECT sku FROM changed_items);
END;

CREATE TRIGGER items_after_delete AFTER DELETE ON items WHEN EXISTS (SELECT 1 FROM catalogs WHERE name = 'items')
BEGIN
    INSERT INTO changed_items SELECT OLD.sku WHERE OLD.sku NOT IN (SELECT sku FROM changed_items);
END;
