-- Records every change to `items` in `changed_items`, once the catalog exists.

CREATE FUNCTION record_changed_items() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT 1 FROM catalogs WHERE name = 'items') THEN
        INSERT INTO changed_items SELECT sku FROM affected_items ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER items_after_insert AFTER INSERT ON items REFERENCING NEW TABLE AS affected_items
    FOR EACH STATEMENT EXECUTE FUNCTION record_changed_items();

CREATE TRIGGER items_after_update_from AFTER UPDATE ON items REFERENCING OLD TABLE AS affected_items
    FOR EACH STATEMENT EXECUTE FUNCTION record_changed_items();

CREATE TRIGGER items_after_update_to AFTER UPDATE ON items REFERENCING NEW TABLE AS affected_items
    FOR EACH STATEMENT EXECUTE FUNCTION record_changed_items();

CREATE TRIGGER items_after_delete AFTER DELETE ON items REFERENCING OLD TABLE AS affected_items
    FOR EACH STATEMENT EXECUTE FUNCTION record_changed_items();
