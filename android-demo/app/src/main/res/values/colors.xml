<?xml version="1.0" encoding="utf-8"?>
<resources>
  <color name="brand">#14507A</color>
  <color name="brand_dark">#0E3A59</color>
  <color name="brand_tint">#E3EEF6</color>
  <color name="page">#F2F4F7</color>
  <color name="card">#FFFFFF</color>
  <color name="line">#D5DBE2</color>
  <color name="ink">#17212B</color>
  <color name="ink_soft">#55616E</color>
  <color name="disabled">#A9B6C2</color>
  <color name="saved">#7A4B00</color>
  <color name="saved_tint">#FFF0CC</color>
  <color name="uploaded">#17633A</color>
  <color name="uploaded_tint">#DDF3E4</color>
  <color name="to_confirm">#A3231B</color>
  <color name="to_confirm_tint">#FDE4E1</color>
</resources>
