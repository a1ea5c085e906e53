package dev.stowline.handheld.ui

import android.app.Activity
import android.view.View
import android.widget.TextView

// The framework's requireViewById needs API 28.

fun <V : View> View.requireView(id: Int): V = checkNotNull(findViewById<V>(id))

fun <V : View> Activity.requireView(id: Int): V = window.decorView.requireView(id)

fun View.requireTextView(id: Int): TextView = requireView(id)
