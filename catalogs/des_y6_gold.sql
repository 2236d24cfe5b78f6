-- DES Y6 Gold galaxies in the XMM-LSS field, for the NOIRLab Astro Data Lab.
-- NOT RUN: written from the table's column names, and never sent to the archive.
SELECT coadd_object_id, ra, dec,
       bdf_mag_g_corrected, bdf_mag_r_corrected, bdf_mag_i_corrected,
       bdf_mag_z_corrected, bdf_mag_y_corrected,
       bdf_mag_err_g, bdf_mag_err_r, bdf_mag_err_i, bdf_mag_err_z, bdf_mag_err_y
FROM des_dr2.y6_gold
WHERE ra BETWEEN 33 AND 37 AND dec BETWEEN -6 AND -4
  AND ext_mash >= 3
  AND flags_gold = 0 AND flags_foreground = 0
  AND bdf_mag_i_corrected < 22.5
