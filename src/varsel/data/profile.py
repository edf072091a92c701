from varsel.data.rows import Profile as Profile
