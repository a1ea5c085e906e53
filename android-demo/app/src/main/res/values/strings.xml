<?xml version="1.0" encoding="utf-8"?>
<resources>
  <string name="app_name">Stowline demo</string>
  <string name="tab_warehouse">Stock</string>
  <string name="tab_attendance">Roster</string>
  <string name="tab_review">Review</string>
  <string name="tab_settings">Settings</string>
  <string name="not_set_up">Not set up yet: open Settings.</string>
  <string name="not_saved">Not saved</string>
  <string name="disk_full">This device is full. Free some space, then try again.</string>
  <string name="try_again">Try again. If it keeps failing, show this to your team lead:\n\n%1$s</string>
  <string name="dealt_with">My team lead has dealt with it</string>
  <string name="warehouse_title">Issue stock</string>
  <string name="barcode_hint">Scan or type a barcode</string>
  <string name="quantity">Quantity</string>
  <string name="one_less">One less</string>
  <string name="one_more">One more</string>
  <string name="submit">Submit</string>
  <string name="submit_order">Submit order (lines: %1$d)</string>
  <string name="add_line">Add line</string>
  <string name="take_photo">Photo</string>
  <string name="sign">Sign</string>
  <string name="no_camera">This device has no camera app.</string>
  <string name="attached" translatable="false">%1$s ✓</string>
  <string name="no_documents">What you submit appears here.</string>
  <string name="stock_line" translatable="false">%1$s × %2$s</string>
  <string name="item_line">%1$s · %2$s in stock</string>
  <string name="already_submitted">That form was already submitted, as %1$s. Submit again only if this is another issue.</string>
  <string name="handover">Hand over</string>
  <string name="handover_checking">Checking with the server…</string>
  <string name="attendance_title">Check in</string>
  <string name="check_in_all">Whole class</string>
  <string name="lesson_line">Lesson %1$s · %2$s · %3$d of %4$d in</string>
  <string name="pupil">Pupil %1$s %2$s</string>
  <string name="no_roster">The roster appears after the first connection to the server.</string>
  <string name="tap_to_check_in">Tap to check in</string>
  <string name="make_up">Make-up</string>
  <string name="make_up_title">Make-up for pupil %1$s</string>
  <string name="make_up_date">Date of the lesson</string>
  <string name="make_up_reason">Reason (needed after 48 hours)</string>
  <string name="make_up_line">Make-up: %1$s</string>
  <string name="make_up_repeated">A make-up for that day was already requested.</string>
  <string name="review_title">To be confirmed</string>
  <string name="nothing_to_review">Nothing needs confirming.</string>
  <string name="retry">Send again</string>
  <string name="arrived_question">%1$s may have arrived. Look it up on the server: is it there?</string>
  <string name="arrived">It is there</string>
  <string name="not_arrived">No, send again</string>
  <string name="void_document">Void</string>
  <string name="void_question">Void %1$s? It will never be uploaded.</string>
  <string name="settings_title">Settings</string>
  <string name="server">Server</string>
  <string name="server_hint" translatable="false">https://wms.example.com</string>
  <string name="terminal_id">Terminal id</string>
  <string name="terminal_id_hint" translatable="false">WH0007</string>
  <string name="token">Token</string>
  <string name="operator">Operator (optional)</string>
  <string name="allow_cleartext">Allow unencrypted http://, for trials</string>
  <string name="save">Save</string>
  <string name="settings_saved">Saved.</string>
</resources>
