<?xml version="1.0" encoding="utf-8"?>
<resources>
  <!-- Large enough for a gloved finger. -->
  <dimen name="target">56dp</dimen>

  <style name="Demo" parent="android:Theme.Material.Light.NoActionBar">
    <item name="android:colorPrimary">@color/brand</item>
    <item name="android:colorPrimaryDark">@color/brand_dark</item>
    <item name="android:colorAccent">@color/brand</item>
    <item name="android:windowBackground">@color/page</item>
    <item name="android:windowAnimationStyle">@null</item>
  </style>

  <style name="Action" parent="android:Widget.Material.Button.Borderless">
    <item name="android:layout_width">wrap_content</item>
    <item name="android:layout_height">@dimen/target</item>
    <item name="android:background">@drawable/button</item>
    <item name="android:backgroundTint">@color/brand_tint</item>
    <item name="android:paddingStart">14dp</item>
    <item name="android:paddingEnd">14dp</item>
    <item name="android:minWidth">64dp</item>
    <item name="android:textAllCaps">false</item>
    <item name="android:textColor">@color/brand</item>
    <item name="android:textSize">17sp</item>
    <item name="android:textStyle">bold</item>
  </style>

  <style name="Action.Main" parent="Action">
    <item name="android:layout_width">match_parent</item>
    <item name="android:backgroundTint">@color/main_action</item>
    <item name="android:textColor">@color/card</item>
    <item name="android:textSize">20sp</item>
  </style>

  <style name="Field" parent="android:Widget.Material.EditText">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">@dimen/target</item>
    <item name="android:background">@drawable/field</item>
    <item name="android:importantForAutofill">no</item>
    <item name="android:paddingStart">14dp</item>
    <item name="android:paddingEnd">14dp</item>
    <item name="android:textColor">@color/ink</item>
    <item name="android:textSize">20sp</item>
  </style>

  <style name="Heading" parent="">
    <item name="android:layout_width">wrap_content</item>
    <item name="android:layout_height">wrap_content</item>
    <item name="android:textColor">@color/ink</item>
    <item name="android:textSize">19sp</item>
    <item name="android:textStyle">bold</item>
  </style>

  <style name="Detail" parent="">
    <item name="android:layout_width">wrap_content</item>
    <item name="android:layout_height">wrap_content</item>
    <item name="android:textColor">@color/ink_soft</item>
    <item name="android:textSize">14sp</item>
  </style>

  <style name="Detail.Label" parent="Detail">
    <item name="android:layout_marginTop">10dp</item>
    <item name="android:layout_marginBottom">4dp</item>
  </style>

  <style name="Badge" parent="">
    <item name="android:layout_width">wrap_content</item>
    <item name="android:layout_height">wrap_content</item>
    <item name="android:background">@drawable/pill</item>
    <item name="android:drawablePadding">4dp</item>
    <item name="android:gravity">center_vertical</item>
    <item name="android:paddingStart">8dp</item>
    <item name="android:paddingEnd">12dp</item>
    <item name="android:paddingTop">4dp</item>
    <item name="android:paddingBottom">4dp</item>
    <item name="android:textSize">15sp</item>
    <item name="android:textStyle">bold</item>
  </style>

  <style name="Rows" parent="android:Widget.Material.ListView">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">0dp</item>
    <item name="android:layout_weight">1</item>
    <item name="android:background">@color/card</item>
    <item name="android:divider">@color/line</item>
    <item name="android:dividerHeight">1px</item>
  </style>

  <style name="Empty" parent="Detail">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">0dp</item>
    <item name="android:layout_weight">1</item>
    <item name="android:gravity">center</item>
    <item name="android:textSize">17sp</item>
  </style>

  <style name="Tab" parent="">
    <item name="android:layout_width">0dp</item>
    <item name="android:layout_height">match_parent</item>
    <item name="android:layout_weight">1</item>
    <item name="android:background">?android:selectableItemBackground</item>
    <item name="android:drawableTint">@color/tab</item>
    <item name="android:gravity">center</item>
    <item name="android:paddingTop">8dp</item>
    <item name="android:paddingBottom">4dp</item>
    <item name="android:textColor">@color/tab</item>
    <item name="android:textSize">14sp</item>
  </style>
</resources>
