package dev.stowline.handheld.attendance

import dev.stowline.Stowline
import org.json.JSONObject

const val ROSTERS_CATALOG = "rosters"

data class Pupil(val id: String, val name: String)

/** Emits the pupils of [className], by id. It needs no network. */
fun Stowline.observePupils(className: String) = getCatalog(ROSTERS_CATALOG).observe {
    findRows("classes", className).map(::JSONObject).map { Pupil(it.getString("studentId"), it.getString("name")) }
}
