-- DES DR2 galaxies in the XMM-LSS field, for the NOIRLab Astro Data Lab.
-- NOT RUN: written from the table's column names, and never sent to the archive.
SELECT coadd_object_id, ra, dec,
       mag_auto_g_dered, mag_auto_r_dered, mag_auto_i_dered, mag_auto_z_dered, mag_auto_y_dered,
       magerr_auto_g, magerr_auto_r, magerr_auto_i, magerr_auto_z, magerr_auto_y
FROM des_dr2.main
WHERE ra BETWEEN 33 AND 37 AND dec BETWEEN -6 AND -4
  AND extended_class_coadd >= 2
  AND flags_i < 4 AND imaflags_iso_i = 0
  AND mag_auto_i_dered < 22.5
